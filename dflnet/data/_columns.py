"""What becomes of a table's columns. Each choice, and each number that is fitted, comes from the training rows."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dflnet.data._dates import are_date_numbers, are_dates
from dflnet.data._labelled import FEW_VALUES
from dflnet.data._shards import listed
from dflnet.deferred import pd
from dflnet.errors import SettingError
from dflnet.tables import MISSING, Table, located_in, read_table
from dflnet.tables.numbers import ADDRESS, readings

MAX_CATEGORIES = 100
SAMPLE = 1000
LARGEST = 1e6
"""In standard deviations. A test row may lie anywhere, and must not overflow."""
NAMED_AS_ID = re.compile(r"(?:.*[\W_])?(?i:id|uuid|guid)|.*[a-z](?:Id|ID)|(?i:index|unnamed: 0)")
NO_NAME = MISSING - {"none", "None", "NONE", "-", "--", "."}
"""What stands for a blank among names. The others are often a category, such as the attack `None`."""


class Cells:
    """One column, through the training file and then any test file."""

    def __init__(self, places: Sequence[tuple[Path, Table, int]]) -> None:
        self._places = places
        _, table, position = places[0]
        self.header = table.names[position] if table.names else ""
        self.name = table.name(position)
        self.respelled: dict[str, str] = {}

    def numbers(self) -> np.ndarray:
        parts = []
        for path, table, position in self._places:
            with located_in(path):
                parts.append(table.numbers(position))
        return np.concatenate(parts)

    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index into the distinct cells, and those in sorted order, with "" for a blank.

        Cells that differ only in letter case or a last full stop take the commonest spelling.
        """
        codes, cells = pd.factorize(np.concatenate([table.text(at) for _, table, at in self._places]))
        blanks = NO_NAME
        if all(len(cell) == 2 and cell.isupper() for cell in cells if cell):
            blanks = frozenset()  # NA among EU and AS is a place
        tidy = ["" if cell in blanks else _whole(cell) for cell in cells]
        merged, keys = pd.factorize(np.array(list(map(_plain, tidy)), object), sort=True)
        names = np.full(len(keys), None, object)
        for cell in np.argsort(-np.bincount(codes), kind="stable"):
            if names[merged[cell]] is None:
                names[merged[cell]] = tidy[cell]
            elif names[merged[cell]] != tidy[cell]:
                self.respelled[tidy[cell]] = names[merged[cell]]
        return merged[codes], names

    def refuse_merged_codes(self, header: bool | None) -> None:
        """Read as numbers, the classes 250.1 and 250.10 would be one."""
        path, table, position = self._places[0]
        if table.is_text(position):
            return
        written = read_table(path, header, expect=[self.header or position], text=[position]).text(position)
        spellings: dict[float, str] = {}
        for value, cell in dict.fromkeys(zip(table.numbers(position).tolist(), written, strict=True)):
            if np.isfinite(value) and _whole(spellings.setdefault(value, cell)) != _whole(cell):
                raise SettingError(
                    "label",
                    f"{path}: {self.name} has both {spellings[value]} and {cell}. If they are one class, write "
                    "them alike. If they are two, put a letter before each code.",
                )

    def notes(self) -> list[str]:
        if not self.respelled:
            return []
        wrong, right = next(iter(self.respelled.items()))
        others = f", and {len(self.respelled) - 1:,} more alike" if len(self.respelled) > 1 else ""
        return [f"In {self.name}, {listed([wrong])} is read as {listed([right])}{others}."]

    def sample(self, rows: np.ndarray) -> list[str] | None:
        """The cells that are not blank in some of these rows of the first file. None if it has only numbers."""
        _, table, position = self._places[0]
        if not table.is_text(position):
            return None
        cells = table.text(position)[rows]
        cells = cells[~pd.Index(cells, object).isin(MISSING)]
        return cells[:: 1 + len(cells) // SAMPLE].tolist()

    def holds_numbers(self, rows: np.ndarray) -> bool:
        """Also if a few words stray among many different numbers, which `numbers` then refuses by line."""
        sample = self.sample(rows)
        if sample is None:
            return True
        if sum(bool(ADDRESS.fullmatch(cell)) for cell in sample) > 0.8 * len(sample):
            return False
        numbers = [cell for cell in sample if readings(cell)]
        if len(numbers) == len(sample):
            return bool(numbers)
        return len(set(numbers)) > FEW_VALUES and len(numbers) > 0.8 * len(sample)


def _plain(cell: str) -> str:
    """In a short code, such as Co beside CO, the case may matter."""
    plain = unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
    return plain if len(plain) > 2 else cell


def _whole(cell: str) -> str:
    """One blank makes pandas write a column of whole numbers as 7.0."""
    return cell[:-2] if cell.endswith((".0", ",0")) and cell[:-2].lstrip("-").isdecimal() else cell


@dataclass(frozen=True)
class Encoded:
    """A column's inputs to the model. It has none if it is left out."""

    fate: str
    width: int = 0
    values: np.ndarray | None = None
    """For each row: the scaled number, or the index of its category, which is −1 for none."""

    def write(self, rows: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, which is zeros of shape (rows, width)."""
        if self.values is None:
            return
        values = self.values[rows]
        if values.dtype.kind == "f":
            out[:, 0] = values
        else:
            known = np.flatnonzero(values >= 0)
            out[known, values[known]] = 1


def encode(cells: Cells, train: np.ndarray, told: str | None) -> Encoded:
    """`train` are the training rows, and `told` is "numbers" or "categories" if the config says so."""
    if told == "categories" or (told is None and not cells.holds_numbers(train)):
        return _categories(cells, train, told is not None)
    values = cells.numbers()
    known = values[train][np.isfinite(values[train])]
    if told is None and len(known) and are_date_numbers(cells.header, known):
        return Encoded(f"left out: a date, such as {known[0]:.15g}. To use it, list it under `numbers`")
    if told is None and len(known) and (known == known.round()).all():
        if NAMED_AS_ID.fullmatch(cells.header):
            return _categories(cells, train, False)
        # Up to 36% of the rows are held out, so those that remain are numbered with gaps.
        if len(known) > FEW_VALUES and np.ptp(known) < 2 * len(known) and len(pd.unique(known)) == len(train):
            return Encoded("left out: it numbers the rows. To use it, list it under `numbers`")
    return _scaled(values, known, len(train))


def _scaled(values: np.ndarray, known: np.ndarray, rows: int) -> Encoded:
    if not len(known):
        return Encoded("left out: it is empty")
    if known.min() == known.max() and len(known) == rows:
        return Encoded(f"left out: it is always {known[0]:.6g}")
    blank = ~np.isfinite(values)
    if known.min() == known.max():  # as in a column of ticks
        return Encoded(
            f"1 where it is filled in, which is always with {known[0]:.6g}", 1, (~blank).astype(np.float32)
        )
    filled = ""
    if blank.any():
        median = np.median(known)
        values = np.where(blank, median, values)
        filled = f"; {blank.sum():,} blank or infinite cell(s) filled with the median, {median:.6g}"
    size = np.abs(known).max()  # squares of large numbers would overflow
    mean, deviation = (known / size).mean() * size, (known / size).std() * size
    scaled = ((values - mean) / deviation).clip(-LARGEST, LARGEST).astype(np.float32)
    return Encoded(f"number, scaled from mean {mean:.6g} and deviation {deviation:.6g}{filled}", 1, scaled)


def _free_text(example: str) -> Encoded:
    shown = listed([example[:40]])
    return Encoded(
        f"left out: an id, a date or free text, such as {shown}. To use it, list it under `categories`"
    )


def _categories(cells: Cells, train: np.ndarray, told: bool) -> Encoded:
    sample = cells.sample(train) or []
    if not told and (are_dates(sample) or len(set(sample)) > max(0.9 * len(sample), 4 * MAX_CATEGORIES)):
        return _free_text(sample[0])  # without sorting a million of them
    codes, names = cells.names()
    counts = np.bincount(codes[train], minlength=len(names))
    seen = np.flatnonzero(counts)
    if len(seen) == 1:
        only = names[seen[0]]
        return Encoded(f"left out: it is always {listed([only])}" if only else "left out: it is empty")
    kept = seen
    if len(seen) > MAX_CATEGORIES:
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    filled = counts[names != ""].sum()
    mostly_single = len(seen) > max(filled / 2, 5)
    if not told and (mostly_single or counts[kept[names[kept] != ""]].sum() < filled / 2):
        return _free_text(names[seen[-1]])
    index = np.full(len(names), -1, np.int8)
    index[kept] = np.arange(len(kept))
    which = (
        f"{len(kept)} categories"
        if len(kept) == len(seen)
        else f"the commonest {len(kept)} of {len(seen):,} categories"
    )
    fate = f"{which}, one-hot: {listed(names[kept].tolist(), 6)}"
    if others := int((index[codes] < 0).sum()):
        fate += f"; all zeros in {others:,} row(s) with another"
    return Encoded(fate, len(kept), index[codes])
