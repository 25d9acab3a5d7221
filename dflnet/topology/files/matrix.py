"""Adjacency matrices. A value other than 0 in row i and column j means that i sends to j."""

from functools import lru_cache

import numpy as np

from dflnet.errors import InputError
from dflnet.topology.files.listing import BadLine, Listing, quote
from dflnet.topology.files.matrix_layout import Layout, value_of
from dflnet.topology.files.table import TOTAL, Row, Table
from dflnet.topology.limits import check_size

# What a cell holds, in one byte.
ZERO, BLANK, BAD, ONE, WEIGHT, NEGATIVE = range(6)


def read_matrix(table: Table, layout: Layout) -> Listing:
    rows, codes = _read_cells(table, layout)
    names = layout.column_labels or [str(node) for node in range(layout.size)]
    if layout.has_row_labels and layout.column_labels:
        codes = codes[:, _columns_of_rows(rows, names, codes)]
    elif len(rows) < layout.size:
        raise InputError(
            f"the matrix has {layout.size} columns but only {len(rows)} rows. "
            "If the file lists links, set format to edge_list."
        )
    if layout.has_row_labels:
        names = [row.cells[0] for row in rows]

    off_diagonal = ~np.eye(len(names), dtype=bool)
    blank = codes == BLANK
    half_given = any(blank[half(off_diagonal)].all() for half in (np.tril, np.triu))
    unclear = codes == BAD
    if not half_given and (codes[off_diagonal] == ZERO).any():
        unclear |= blank
    for row, column in np.argwhere(unclear & off_diagonal)[:1]:
        found = "is empty" if blank[row, column] else "is not a number"
        raise BadLine(
            rows[row].line,
            f"the cell for node {quote(names[column])} {found}. Write 1 for a link, 0 for none.",
        )

    given = codes[off_diagonal & ~blank]
    if (given == NEGATIVE).any() and (given != NEGATIVE).any() and not (given == ZERO).any():
        raise InputError(
            "a negative entry may be a link's weight, or stand for no link. Write 0 for none, 1 for a link."
        )

    senders, receivers = np.nonzero(codes >= ONE)
    listing = from_entries(names, senders, receivers, half_given)
    listing.weighted = bool((codes[off_diagonal] >= WEIGHT).any())
    return listing


def from_entries(
    names: list[str], senders: np.ndarray, receivers: np.ndarray, half_given: bool = False
) -> Listing:
    """The graph of a matrix: directed only if some entry has no mirror image."""
    listing = Listing(directed=False)
    for name in names:
        listing.add_node(name)
    if not half_given:
        senders, receivers = senders.astype(np.int64), receivers.astype(np.int64)
        one_way = int((~np.isin(senders * len(names) + receivers, receivers * len(names) + senders)).sum())
        if one_way:
            listing.directed = True
            listing.remarks.append(f"the matrix is not symmetric: {one_way:,} of its links go one way only")
        else:
            senders, receivers = senders[senders <= receivers], receivers[senders <= receivers]
    listing.links = [(names[i], names[j]) for i, j in zip(senders.tolist(), receivers.tolist(), strict=True)]
    return listing


def _read_cells(table: Table, layout: Layout) -> tuple[list[Row], np.ndarray]:
    """Each row with only its first cell, and the code of every cell."""
    rows: list[Row] = []
    codes, links = bytearray(), 0
    for row in table.rows():
        if row.line < layout.first_line or (layout.has_row_labels and TOTAL.fullmatch(row.cells[0])):
            continue
        cells = row.cells[layout.has_row_labels :]
        if len(cells) > layout.size or len(rows) == layout.size:
            raise BadLine(
                row.line,
                f"this row does not fit a matrix of {layout.size} nodes, with as many rows as columns. "
                "Remove totals and notes. If the file lists links, set format to edge_list.",
            )
        coded = bytes(map(_code, cells)).ljust(layout.size, bytes([BLANK]))
        links += sum(map(coded.count, (ONE, WEIGHT, NEGATIVE)))
        check_size(links=links)
        codes += coded
        rows.append(row._replace(cells=row.cells[:1]))
    return rows, np.frombuffer(codes, np.uint8).reshape(len(rows), layout.size)


@lru_cache(maxsize=1024)
def _code(cell: str) -> int:
    if not cell:
        return BLANK
    value = value_of(cell)
    return BAD if value is None else {0.0: ZERO, 1.0: ONE}.get(value, NEGATIVE if value < 0 else WEIGHT)


def _columns_of_rows(rows: list[Row], column_labels: list[str], codes: np.ndarray) -> list[int]:
    """The column of each row's node. The rows may have been sorted, and columns of totals or notes added."""
    columns = {label: column for column, label in enumerate(column_labels)}
    for row in rows:
        if row.cells[0] not in columns:
            raise BadLine(
                row.line, f"no column is called {quote(row.cells[0])}. Label rows and columns alike."
            )
    order = [columns[row.cells[0]] for row in rows]
    for column in sorted(set(range(len(column_labels))) - set(order)):
        is_notes = (codes[:, column] == BAD).any() and np.isin(codes[:, column], (BAD, BLANK)).all()
        if not is_notes and not TOTAL.fullmatch(column_labels[column]):
            raise InputError(
                f"column {quote(column_labels[column])} has no row of its own. Add one, or remove it."
            )
    return order
