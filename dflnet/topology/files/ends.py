"""Whether two columns hold the ends of links, judged by their cells: ends name many of the same nodes."""

from itertools import combinations

from dflnet.topology.files.columns import Header
from dflnet.topology.files.listing import BadLine
from dflnet.topology.files.table import Row, Table

COLUMNS_COMPARED = 6
ALIKE = 0.25
"""The least `_overlap` of two columns of ends. That of a random tree is about a third."""


def past_row_names(table: Table, header: Header) -> Header:
    """R numbers the rows, and gives that column no name, not even an empty one."""
    rows = [row for row in table.head if row.line > header.line]
    if not (counts_rows(rows, first=1) and all(len(row.cells) == len(header.names) + 1 for row in rows)):
        return header
    line, names, sender, receiver = header
    cells = _cells_by_column(table, rows[0].line, max(sender, receiver) + 2)
    if _overlap(cells[sender + 1], cells[receiver + 1]) < max(
        ALIKE, _overlap(cells[sender], cells[receiver])
    ):
        raise BadLine(line, "the header lacks a name for the first column, or for the last. Add it.")
    return Header(line, ["", *names], sender + 1, receiver + 1)


def check_guessed_ends(table: Table, rows: list[Row], guess: dict[int, set[str]]) -> None:
    """Refuse if a guessed column seems to hold something else, such as a port or the row's number.

    `guess` has the names in each of the two columns, and `rows` are the first rows of links.
    """
    width = min(max((len(row.cells) for row in rows), default=0), COLUMNS_COMPARED)
    disjoint = set.isdisjoint(*guess.values())
    numbered = 0 in guess and (counts_rows(rows, first=0) or counts_rows(rows, first=1))
    if width < 3 or not (disjoint or numbered) or _is_numbered_star(rows, *guess):
        return
    cells = _cells_by_column(table, rows[0].line, width)
    last_number = max(cells[0], key=lambda number: (len(number), number), default="")
    for left, right in combinations(range(0 if disjoint else 1, width), 2):
        # The senders of a ring count its rows too, but row numbers run past the nodes.
        suspect = disjoint or last_number not in cells[left] | cells[right]
        suspect &= {left, right} != set(guess) and _seldom_repeat(rows, left, right)
        if suspect and _overlap(cells[left], cells[right]) >= ALIKE:
            raise BadLine(
                rows[0].line,
                f"the links may be in columns {left + 1} and {right + 1}, or in {min(guess) + 1} and "
                f"{max(guess) + 1}. Call the right two source and target in a header row, "
                "or set format to edge_list to keep the latter.",
            )


def counts_rows(rows: list[Row], first: int) -> bool:
    return len(rows) > 2 and all(row.cells[0] == str(number) for number, row in enumerate(rows, first))


def _is_numbered_star(rows: list[Row], *columns: int) -> bool:
    hubs, leaves = sorted(({row.cell(column) for row in rows} for column in columns), key=len)
    return len(hubs) == 1 and len(leaves) == len(rows) and hubs <= {"0", "1"}


def _seldom_repeat(rows: list[Row], left: int, right: int) -> bool:
    """Links are seldom loops or listed twice. Pairs of an id and a weight often are."""
    links = {(row.cell(left), row.cell(right)) for row in rows if row.cell(left) != row.cell(right)}
    return len(links) >= 0.9 * len(rows)


def _cells_by_column(table: Table, first_line: int, width: int) -> list[set[str]]:
    columns: list[set[str]] = [set() for _ in range(width)]
    for row in table.rows():
        for column, cell in zip(columns, row.cells if row.line >= first_line else [], strict=False):
            column.add(cell)
    return [column - {""} for column in columns]


def _overlap(left: set[str], right: set[str]) -> float:
    """The share of their names that both have. A single one may be chance, as with a weight of 1."""
    shared = len(left & right)
    return shared / len(left | right) if shared > 1 else 0
