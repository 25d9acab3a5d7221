"""What users' own datasets share: limits, numbering the classes, and holding out a test set."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dflnet.data._shards import rows_by_value
from dflnet.data.base import Data, Examples
from dflnet.errors import InputError, SettingError
from dflnet.streams import stream

MAX_BYTES = 8 * 2**30
MAX_CLASSES = 10_000
HELD_OUT = 0.2

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation")
"""In order of preference."""

Labelled = tuple[np.ndarray, np.ndarray]
"""Inputs, and for each a label as the user wrote it: a whole number or text."""


@contextmanager
def blamed_on_path(path: Path) -> Iterator[None]:
    """Name the file or folder in whatever is wrong with it."""
    try:
        yield
    except SettingError:
        raise
    except InputError as error:
        raise SettingError("path", f"{path}: {error}") from None
    except OSError as error:
        raise SettingError("path", f"cannot read {error.filename or path}: {error.strerror}.") from None


def assemble(train: Labelled, test: Labelled | None, notes: list[str]) -> Data:
    """Number the classes from 0, and hold out a test set if there is none."""
    names = _class_names(train[1])
    if [str(name) for name in names] != [str(number) for number in range(len(names))]:
        notes = [*notes, f"Classes 0 to {len(names) - 1} stand for {listed(names)}."]
    training = _numbered(train, names)
    if test is not None:
        return Data(training, _numbered(test, names), len(names), tuple(notes))
    held = _held_out(training.labels)
    note = f"There is no test split, so {held.sum():,} of the {len(held):,} examples are held out for it."
    return Data(training.take(~held), training.take(held), len(names), (*notes, note))


def listed(names: Sequence[object], most: int = 12) -> str:
    """Users' names for a message: quoted, with control characters escaped, and not too many."""
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _class_names(labels: np.ndarray) -> list[int | str]:
    names = np.unique(labels).tolist()
    if len(names) < 2:
        raise InputError(f"every training example is of class {listed(names)}. At least two are needed.")
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"there are {len(names):,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Check that the labels are classes."
        )
    if all(isinstance(name, str) and name.isdecimal() and len(name) < 20 for name in names):
        names.sort(key=int)  # "10" after "9"
    return names


def _numbered(part: Labelled, names: list[int | str]) -> Examples:
    inputs, labels = part
    number = {str(name): index for index, name in enumerate(names)}
    found, which = np.unique(labels, return_inverse=True)
    if unknown := [name for name in found.tolist() if str(name) not in number]:
        raise InputError(
            f"the test split has classes that the training split lacks: {listed(unknown)}. "
            f"The training classes are {listed(names)}. Label both alike."
        )
    return Examples(inputs, np.array([number[str(name)] for name in found.tolist()], np.int64)[which])


def _held_out(labels: np.ndarray) -> np.ndarray:
    """A fifth of each class. The seed is fixed, so that runs with any seeds are scored on one test set."""
    held = np.zeros(len(labels), bool)
    for label, rows in enumerate(rows_by_value(labels)):
        if len(rows) > 1:
            held[stream(0, "held-out", label).permutation(rows)[: max(1, round(HELD_OUT * len(rows)))]] = True
    if not held.any():
        raise InputError("no class has two examples, so none can be held out for testing. Check the labels.")
    return held
