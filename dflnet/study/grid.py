"""From a sweep's file to a valid config for each point of its grid."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dflnet.config.experiment import Experiment
from dflnet.config.loader import Config, config_from
from dflnet.config.overrides import override, parse_override
from dflnet.config.tree import Node, located, split_key
from dflnet.errors import InputError
from dflnet.kinds.spelling import fold, printable
from dflnet.study.labels import describe, label
from dflnet.study.results import Value
from dflnet.study.sweep_file import Assignment, SweepFile

_OPTIONAL_SECTIONS = {(key,) for key, field in Experiment.model_fields.items() if field.default is None}


@dataclass(frozen=True)
class Treatment:
    """A point of the grid. With a seed, it is a trial."""

    case: str | None
    values: dict[str, Value]
    config: Config

    @contextmanager
    def blame(self, seed: int) -> Iterator[None]:
        with _naming(describe(self.case, self.values, seed)), self.config.blame():
            yield


def treatments(file: SweepFile, overrides: Sequence[str] = ()) -> list[Treatment]:
    """In the file's order. Points that come out the same, as when `--set` fixes a varied key, count once."""
    sets = [Assignment(*parse_override(text)) for text in overrides]
    for assignment in sets:
        if assignment.steps == ("seed",) and file.seeds:
            raise located(assignment.value.place, "", "a sweep has its own seeds. Use --seeds.")
    base = _apply(file.base, sets)
    found: dict[str, Treatment] = {}
    for (case, settings), *point in itertools.product(file.cases.items(), *file.vary.values()):
        with _naming(describe(case, {key: label(value) for key, value in point})):
            tree = _apply(base, _in_order([*settings, *point], sets))
            config = config_from(tree, file.name)
        # Read back from the tree, so that a label says what ran.
        values = {key: label(_at(tree, key)) for key in file.vary}
        found.setdefault(repr((case, values)), Treatment(case, values, config))
    return list(found.values())


def _in_order(own: list[Assignment], sets: list[Assignment]) -> list[Assignment]:
    """A section comes before its kind, and that before its keys, so that none undoes another.

    `--set` has changed the base already. It comes again, unless that would undo a part that the sweep sets.
    """
    ordered = sorted(own, key=lambda each: (len(each.steps), each.steps[-1:] != ("kind",)))
    ordered += [outer for outer in sets if not any(_is_inside(inner, outer) for inner in own)]
    # Varying the placement must not bring an adversary into the case that has none.
    absent = [each for each in own if each.steps in _OPTIONAL_SECTIONS and fold(each.value.value) == "none"]
    return [each for each in ordered if not any(_is_inside(each, section) for section in absent)]


def _is_inside(inner: Assignment, outer: Assignment) -> bool:
    return inner.steps != outer.steps and inner.steps[: len(outer.steps)] == outer.steps


def _apply(tree: Node, assignments: list[Assignment]) -> Node:
    for key, value in assignments:
        tree = override(tree, Experiment, key, value)
    return tree


def _at(tree: Node, key: str) -> Node | None:
    node: Node | None = tree
    for step in split_key(key):
        node = node and node.get(step)
    return node


@contextmanager
def _naming(trial: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{error}\nThis is with {printable(trial, 500)}." if trial else str(error)) from None
