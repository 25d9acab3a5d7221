"""Text in rows and columns, as spreadsheets, scripts and people write it."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from dflnet.errors import InputError
from dflnet.topology.files.listing import BadLine
from dflnet.topology.limits import MAX_COLUMNS, MAX_LINKS, check_limit

HEAD_ROWS = 100
MAX_TITLE_ROWS = 20
LINES_AT_ONCE = 20_000
MAX_LINE_LENGTH = 30 * MAX_COLUMNS
SEPARATORS = "\t;,|"

NUMBER = re.compile(r"[+\-−]?(\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
WHOLE_NUMBER = re.compile(r"-?\d+|-?\d+\.0+|-?\d(\.\d+)?[eE]\+\d\d")
TOTAL = re.compile(r"(?i)(grand )?(total|sum)\W*")
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]{3,}[!?])")
DECIMAL_CELL = re.compile(r"(?<=[;\t|])[-\d. \xa0\u202f]++,\d+")
LIST_IN_LAST_CELL = re.compile(r"[^;,]+,[^;, ][^;,]*+,[^;]*+;[^,]*")
COMMENT = re.compile(r"#|%|//|```|sep=.$|[-=+:| ]{3,}$")
# A comment after a row, though not the "#1" of "Router #1"; or the attributes that NetworkX appends.
TAIL = re.compile(r"\s#(?:\s[^\"]*)?$|(?<=\d)\s?#[a-z][^\",;]*$|[\s,;|]\{(?:'.*)?\}$")
# A row as Python prints a list of pairs.
IN_BRACKETS = re.compile(r"[\[(]++([^][()]*+)[\])]++,?")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Stripped, with no empty ones at the end."""
    width: int
    """The number of cells as written."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table:
    """The rows that hold something. The layout is judged from `head`; the rest is only ever streamed."""

    def __init__(self, text: str) -> None:
        check_limit(text.count("\n"), MAX_LINKS + HEAD_ROWS, "lines")
        # macOS stores accents as separate characters; fixed-width exports pad with NUL.
        self._lines = unicodedata.normalize("NFC", text).replace("\0", "").split("\n")
        self._line = 0
        self.comments: dict[int, str] = {}
        self.has_attributes = False
        self.separator = _find_separator(list(islice(self._content(), HEAD_ROWS)))
        self._margin = 0
        head = list(islice(self.rows(), HEAD_ROWS))
        if not head:
            raise InputError("the file holds no nodes.")
        self._margin = min(next(column for column, cell in enumerate(row.cells) if cell) for row in head)
        self.head = list(islice(self.rows(), HEAD_ROWS)) if self._margin else head

    def rows(self) -> Iterator[Row]:
        lines = (self._for_csv(line) + "\n" for line in self._content())
        try:
            for written in csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True):
                check_limit(len(written), MAX_COLUMNS, "columns")
                cells = list(map(str.strip, written))
                while cells and not cells[-1]:
                    cells.pop()
                if self._margin and any(cells[: self._margin]):
                    raise BadLine(self._line, "this row starts further left than those above. Line them up.")
                if cells:
                    yield Row(self._line, cells[self._margin :] if self._margin else cells, len(written))
        except csv.Error:
            raise BadLine(
                self._line, "a quotation mark here or above is not closed at the end of its cell."
            ) from None

    def count_plain_names(self, enough: int) -> int:
        """At least this many names stand in the first two columns. Far quicker than reading the rows."""
        gap = "[ \t]+" if self.separator == " " else f"[{self.separator}]"
        plain_row = re.compile(rf"(?m)^(\w++){gap}(\w++)(?={gap}|$)")
        names: set[str] = set()
        for start in range(0, len(self._lines), LINES_AT_ONCE):
            names.update(*plain_row.findall("\n".join(self._lines[start : start + LINES_AT_ONCE])))
            if len(names) > enough:
                break
        return len(names)

    def split(self, line: str) -> list[str]:
        return [cell.strip() for cell in line.split(None if self.separator == " " else self.separator)]

    def _content(self) -> Iterator[str]:
        for number, line in enumerate(self._lines, 1):
            self._line = number
            if len(line) > MAX_LINE_LENGTH:
                raise BadLine(number, f"the line is longer than {MAX_LINE_LENGTH:,} characters, the limit.")
            stripped = line.strip()
            if COMMENT.match(stripped) and not SPREADSHEET_ERROR.match(stripped):
                if len(self.comments) < HEAD_ROWS:
                    self.comments[number] = stripped
            elif stripped.strip(SEPARATORS):
                if ("#" in line or "{" in line) and (tail := TAIL.search(line.rstrip()[-1000:])):
                    self.has_attributes |= tail[0][1:3] == "{'"
                    line = line.rstrip()[: -len(tail[0])]
                inside = IN_BRACKETS.fullmatch(line.strip())
                yield inside[1] if inside else line

    def _for_csv(self, line: str) -> str:
        if self.separator == " ":
            return " ".join(line.split())
        if self.separator not in line and all(map(NUMBER.fullmatch, line.split())):
            return self.separator.join(line.split())  # a row of numbers added by hand
        return re.sub(rf'" +(?=[{self.separator}]|$)', '"', line) if '" ' in line else line


def _find_separator(lines: list[str]) -> str:
    """The one that divides the most lines, if it divides the last or half of all. Otherwise, spaces."""
    lines = [DECIMAL_CELL.sub("0", re.sub(r'"[^"]*"', "x", line)) for line in lines]
    divided = {
        mark: sum(mark in line.rstrip(f" {mark}").lstrip("\t ") for line in lines) for mark in SEPARATORS
    }
    if all(_only_decimal_commas(line.split()) for line in lines if "," in line):
        divided[","] = 0
    elif all(LIST_IN_LAST_CELL.fullmatch(line) for line in lines if ";" in line):
        divided[";"] = 0
    best = max(divided, key=divided.__getitem__)
    if divided[best] and (2 * divided[best] >= len(lines) or best in lines[-1].strip(f" {best}")):
        return best
    return " "


def _only_decimal_commas(words: list[str]) -> bool:
    """As in the weight of `a b 0,5`, or in a row of a matrix."""

    def is_value(word: str) -> bool:
        return bool(NUMBER.fullmatch(word)) and not word.startswith(",") and not word.endswith(",")

    if len(words) < 3:
        return False
    return all(map(is_value, words)) or all(i >= 2 and is_value(w) for i, w in enumerate(words) if "," in w)
