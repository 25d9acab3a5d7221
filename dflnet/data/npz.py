"""A user's own arrays, in NumPy's .npz format."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from pydantic import Field

from dflnet.data._arrays import Channels, as_labels, as_shaped, as_values
from dflnet.data._labelled import MAX_BYTES, TEST_NAMES, TRAIN_NAMES, assemble, blamed_on_path, listed
from dflnet.data.base import Data, Dataset
from dflnet.errors import InputError
from dflnet.kinds import ConfigPath
from dflnet.progress import Progress

WORDS = {
    "inputs": ("x", "images", "image", "data", "inputs", "features"),
    "labels": ("y", "labels", "label", "targets", "target"),
}
SPLITS = {"": "train", **dict.fromkeys(TRAIN_NAMES, "train"), **{name: name for name in TEST_NAMES}}
MEANINGS = {
    spelling: (split, role)
    for name, split in SPLITS.items()
    for role, words in WORDS.items()
    for word in words
    for spelling in (name + word, word + name)
}
"""By key, in lower case and without separators: the split, and whether it holds inputs or labels."""

MEND = "Save it with np.savez(path, x_train=…, y_train=…, x_test=…, y_test=…); the last two are optional."


class Npz(Dataset):
    """Your own images or features and their labels, in an .npz file."""

    kind = "npz"

    path: ConfigPath = Field(description="a file with x_train and y_train, and perhaps x_test and y_test")
    channels: Channels = Field("auto", description="whether an image's channels come first or last")

    def load(self, progress: Progress) -> Data:
        progress("Reading the dataset")
        with blamed_on_path(self.path):
            return self._read()

    def _read(self) -> Data:
        with _open(self.path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            pairs = _choose_keys(list(members))
            used = [key for pair in pairs for key in pair]
            if (size := sum(members[key].file_size for key in used)) > MAX_BYTES:
                raise InputError(
                    f"it holds {size:,} bytes, and the limit is {MAX_BYTES:,}. Use a part of it."
                )
            arrays = {key: _read_array(archive, members[key]) for key in used}
        unused = [key for key in members if key not in used]
        notes = [f"Arrays that are not used: {listed(unused)}."] if unused else []
        inputs = {key: as_shaped(key, arrays[key], self.channels) for key, _ in pairs}
        if len({array.shape[1:] for array in inputs.values()}) > 1:
            shapes = " and ".join(f"{key!r} is {arrays[key].shape}" for key in inputs)
            raise InputError(f"{shapes}. Give the examples of both one shape.")
        labels = [as_labels(key, arrays[key], len(inputs[beside])) for beside, key in pairs]
        train, *test = zip(as_values(inputs, notes), labels, strict=True)
        return assemble(train, test[0] if test else None, notes)


def _choose_keys(keys: list[str]) -> list[tuple[str, str]]:
    """The keys of the inputs and the labels: for training, and then for testing if there are such."""
    if sorted(keys) == ["arr_0", "arr_1"]:  # np.savez(path, x, y)
        return [("arr_0", "arr_1")]
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key in keys:
        if meaning := MEANINGS.get(re.sub(r"[-_ ./]", "", key.lower())):
            found[meaning].append(key)
    tests = [name for name in TEST_NAMES if any(found[name, role] for role in WORDS)]
    pairs = []
    for split in ["train", *tests[:1]]:
        for role in WORDS:
            if not found[split, role]:
                raise InputError(f"no {split} {role} among its arrays ({listed(keys) or 'none'}). {MEND}")
            if len(found[split, role]) > 1:
                raise InputError(
                    f"each of {listed(found[split, role])} could be the {split} {role}. Keep one."
                )
        pairs.append((found[split, "inputs"][0], found[split, "labels"][0]))
    return pairs


def _open(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"it is cut short, or is not an .npz file. {MEND}") from None


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    try:
        with archive.open(member) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            if stream.read(1):  # reaching the end also makes zipfile verify the CRC
                raise ValueError("it is longer than its header says")
    except Exception as error:  # damage shows as an error of zipfile, a decompressor or Python's parser
        name = member.filename.removesuffix(".npy")
        if "allow_pickle" in str(error):
            raise InputError(
                f"{name!r} holds Python objects, which are not read, since they can run code. Convert it "
                "with .astype(float) or .astype(str) before saving."
            ) from None
        raise InputError(f"cannot read {name!r} ({error!r}). Save the file again.") from None
    return array
