"""Whether a table is an adjacency matrix, and where its labels stand."""

import re
from typing import NamedTuple

from dflnet.topology.files.columns import known_header
from dflnet.topology.files.ends import counts_rows
from dflnet.topology.files.listing import BadLine
from dflnet.topology.files.table import HEAD_ROWS, MAX_TITLE_ROWS, NUMBER, WHOLE_NUMBER, Row, Table

WIDER_THAN_AN_EDGE_LIST = 20
THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+([.,]\d+)?")
WORDS = {"true": 1.0, "false": 0.0, "-": 0.0}


class Layout(NamedTuple):
    first_line: int
    """Where the values start."""
    size: int
    column_labels: list[str] | None
    has_row_labels: bool


def value_of(cell: str) -> float | None:
    if NUMBER.fullmatch(cell):
        return float(cell.replace(",", ".").replace("−", "-"))
    if THOUSANDS.fullmatch(cell):
        return float(re.sub(r"\D", "", cell))  # of a weight, only that it is one matters
    return WORDS.get(cell.lower())


def find_matrix(table: Table, certain: bool) -> Layout | None:
    """None for an edge list. `certain` is the user's word that this is a matrix."""
    head = table.head
    for position, row in enumerate(head[:MAX_TITLE_ROWS]):
        if layout := _labelled_on_both_sides(row, head[position + 1 :]):
            return layout
    # V1,V2 names the ends of a link, but V1,V2,V3 may as well label a matrix.
    if not certain and (header := known_header(table)) and not header.runs_on:
        return None

    widest = max(len(row.cells) for row in head[len(head) // 2 :])
    start = next((i for i, row in enumerate(head) if _is_values(row, widest)), None)
    if start is None:
        if certain:
            raise BadLine(head[0].line, "a matrix needs rows of numbers, and none were found.")
        return None
    above, rows = head[start - 1].cells if start else [], head[start:]
    has_row_labels = all(row.cells[0] and value_of(row.cells[0]) is None for row in rows) or _has_row_numbers(
        rows
    )
    block = [row.cells[has_row_labels:] for row in rows]
    size = max(map(len, block))
    labels = above[-size:] if size <= len(above) <= size + has_row_labels and not has_row_labels else None
    if _starts_with_column_numbers(block, size):
        labels, rows, block = block[0], rows[1:], block[1:]
    if not certain and not _is_matrix(block, size, rows[0].line):
        return None
    return Layout(rows[0].line, size, labels, has_row_labels)


def _is_values(row: Row, widest: int) -> bool:
    values = sum(value_of(cell) is not None for cell in row.cells)
    return 2 * values > len(row.cells) and (len(row.cells) > 1 or widest == 1)


def _has_row_numbers(rows: list[Row]) -> bool:
    """As R writes a matrix, under V1, V2, …. Of a large one, only the first rows are at hand."""
    size = max(len(row.cells) for row in rows) - 1
    one_column_more = len(rows) == size or size > len(rows) >= HEAD_ROWS - MAX_TITLE_ROWS
    return one_column_more and (counts_rows(rows, first=0) or counts_rows(rows, first=1))


def _starts_with_column_numbers(block: list[list[str]], size: int) -> bool:
    """As pandas writes a matrix with no index. Of a large one, only the first rows are at hand."""
    one_row_more = len(block) == size + 1 or size >= HEAD_ROWS - MAX_TITLE_ROWS
    numberings = ([str(first + column) for column in range(size)] for first in (0, 1))
    return size > 2 and one_row_more and len(block) > 1 and block[0] in numberings


def _labelled_on_both_sides(header: Row, rows: list[Row]) -> Layout | None:
    """The columns are called what the rows are. The corner may be blank, a word, or left out."""
    row_labels = {row.cells[0] for row in rows}
    no_corner = header.cells[0] in row_labels and all(row.width == header.width + 1 for row in rows[:2])
    if not no_corner and value_of(header.cells[0].strip("-")) is not None:
        return None
    labels = header.cells if no_corner else header.cells[1:]
    if len(set(labels)) < len(labels) and all(map(NUMBER.fullmatch, labels)):
        return None
    shared = len(row_labels.intersection(labels))
    if shared < 2 or 2 * shared <= len(rows) or (len(labels) == 2 and len(rows) != 2):
        return None
    cells = [cell for row in rows[:MAX_TITLE_ROWS] for cell in row.cells[1:] if cell]
    mostly_words = 2 * sum(value_of(cell) is not None for cell in cells) < len(cells)
    if mostly_words and (shared < 3 or not row_labels.isdisjoint(cells)):  # not marks, such as x or yes
        return None
    first = next((row for row in rows if row.cells[0]), rows[0])  # past a row of units
    return Layout(first.line, len(labels), labels, has_row_labels=True)


def _is_matrix(block: list[list[str]], size: int, line: int) -> bool:
    """Three links with weights are as square as a matrix of three nodes, so the values have to decide."""
    if size < 2 or 2 * sum(value_of(row[0]) is None for row in block if row and row[0]) > len(block):
        return False
    if size > WIDER_THAN_AN_EDGE_LIST and all(len(row) > size / 2 for row in block):
        return True
    values = [[value_of(cell) for cell in row] + [None] * (size - len(row)) for row in block]
    ends = [cell for row in block for cell in row[:2]]
    fractions = any(NUMBER.fullmatch(end) and not _is_whole(end) for end in ends)
    binary = all(
        not cell or value_of(cell) in (0, 1) or (i == j and value_of(cell) is None)
        for i, row in enumerate(block)
        for j, cell in enumerate(row[:2])
    )
    no_diagonal = all(not row[i] for i, row in enumerate(values[:size]))
    if len(block) != size:  # a matrix that has lost a row or a column must not pass for an edge list
        hollow = no_diagonal and min(size - 1, len(block)) > 2 and len(block[0]) == len(block[1]) == size
        return size > 2 and len(block) > 1 and (binary or fractions or hollow)

    symmetric = values == [list(column) for column in zip(*values, strict=True)]
    if size == 2:
        return symmetric and values[0][0] == values[1][1] and (fractions or (binary and values[0] != [1, 0]))
    as_matrix = binary or fractions or no_diagonal or symmetric
    links = {frozenset(row[:2]) for row in values}
    as_links = not fractions and len(links) == size and all(len(link) == 2 for link in links)
    if as_matrix != as_links:
        return as_matrix
    raise BadLine(
        line,
        f"these {size} rows of {size} numbers may be an adjacency matrix, or links with weights. "
        "Set format to matrix or edge_list, or label the columns.",
    )


def _is_whole(cell: str) -> bool:
    return bool(WHOLE_NUMBER.fullmatch(cell)) and float(cell).is_integer()
