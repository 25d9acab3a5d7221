"""Edge lists and adjacency lists."""

import re
from collections import Counter
from itertools import chain

from dflnet.errors import InputError
from dflnet.topology.files.columns import Header, known_header, unknown_header
from dflnet.topology.files.ends import check_guessed_ends, past_row_names
from dflnet.topology.files.listing import BadLine, Listing, quote
from dflnet.topology.files.preamble import (
    Entry,
    check_no_id_is_missing,
    declared_nodes,
    drop_titles,
    names_run_together,
    stem,
)
from dflnet.topology.files.table import HEAD_ROWS, NUMBER, WHOLE_NUMBER, Row, Table
from dflnet.topology.limits import MAX_NODES, check_size

USUAL_HEADERS = (["source", "target"], ["from", "to"])
DIRECTIONS = {"type": {"directed": True, "undirected": False}, "directed": {"true": True, "false": False}}
"""The columns of Gephi and Cytoscape that say whether a link goes one way."""
ARROWS = {"-", "--", "->", "-->", "<-", "<->", "=>", "→", "–", ":"}
# As in SNAP's "# Directed graph: …" and KONECT's "% asym".
SAYS_UNDIRECTED = re.compile(r"(?i)\b(un|non-?|not (a )?)directed\b|\bdirected\W+(false|no|0)\b|^%\s*sym\b")
SAYS_DIRECTED = re.compile(
    r"(?i)^\W*directed\b|(?<!from )(?<!from a )\bdirected (graph|network|edge|link)|\W directed$|^%\s*asym\b"
)


def read_edge_list(table: Table, header: bool | None, certain: bool) -> Listing:
    """`header` is the user's word on the first row, and `certain` that this is an edge list."""
    known = known_header(table) if header is not False else None
    columns = past_row_names(table, known) if known else _other_header(table, header)
    entries, uses = _entries(table, columns)
    listing = Listing(directed=_declared_direction(table))
    if columns and header is None and _header_is_a_link(table, columns, uses):
        known = columns = None
        entries, uses = _entries(table, None)
    if header is not False:
        entries, declared = declared_nodes(table, entries, listing.remarks) if not columns else (entries, [])
        listing.nodes = {name: {} for name in declared}
        entries, title = drop_titles(table, entries, uses, bool(columns), listing.remarks)
        if title and not columns and (found := unknown_header(title))[2:] != (0, 1):
            columns, entries = found, _entries(table, found)[0]
    _check_entries(table, entries)
    check_no_id_is_missing(entries)
    rows = [row for row in table.head if entries and entries[0].line <= row.line <= entries[-1].line]
    if not certain and not columns:
        _check_extra_cells(table, rows, uses)
    if not certain and not known:
        sender, receiver = columns[2:] if columns else (0, 1)
        guess = {sender: {e.sender for e in entries}, receiver: {e.receiver for e in entries}}
        check_guessed_ends(table, rows, guess)

    links = _without_decimal_points([(entry.sender, entry.receiver) for entry in entries])
    for link, entry in zip(links, entries, strict=True):
        listing.add_link(*link, two_way=entry.directed is False)
    if any(entry.directed for entry in entries):
        listing.directed = True
    if table.has_attributes or any(len(row.cells) > 2 + (entries[0].directed is not None) for row in rows):
        listing.remarks.append("dropped the weights and other columns")
    listing.add_nodes_of_links()
    return listing


def read_adjacency_list(table: Table) -> Listing:
    listing = Listing(directed=_declared_direction(table))
    for row in table.rows():
        sender, *receivers = filter(None, row.cells)
        sender = sender.removesuffix(":")
        listing.nodes[sender] = {}
        for receiver in receivers:
            listing.add_link(sender, receiver)
        check_size(len(listing.nodes), len(listing.links))
    if table.separator == " " and any(comment.startswith("# GMT ") for comment in table.comments.values()):
        _check_one_row_for_each_node(table)
    listing.add_nodes_of_links()
    return listing


def _check_one_row_for_each_node(table: Table) -> None:
    """NetworkX, which dates its files so, writes exactly that. It does not quote a name with spaces."""
    rows_begun = Counter(row.cells[0] for row in table.rows())
    for row in table.rows():
        if strays := [cell for cell in row.cells if rows_begun[cell] != 1]:
            raise BadLine(
                row.line,
                f"NetworkX writes one row for each node, but {quote(strays[0])} begins {rows_begun[strays[0]]}. "
                "If names hold spaces, write the file with delimiter=','. If you edited it, remove its GMT line.",
            )


def _other_header(table: Table, header: bool | None) -> Header | None:
    if header is False:
        return None
    first = next((row for row in table.head if len(row.cells) > 1), table.head[0])
    # pandas leaves the column of its index unnamed, and numbers columns that have no name.
    unnamed_index = first.cells[0] in ("", "Unnamed: 0") and len(first.cells) > 2
    below = [cell for row in table.head if row.line > first.line for cell in row.cells[:2]]
    numbered = first.cells[:2] == ["0", "1"] and below and not any(map(NUMBER.fullmatch, below))
    return unknown_header(first) if header or unnamed_index or numbered else None


def _entries(table: Table, columns: Header | None) -> tuple[list[Entry], Counter[str]]:
    """The rows below the header, and in how many of them each name stands."""
    line, names, sender, receiver = columns or Header(0, [], 0, 1)
    kind = next((names.index(name) for name in reversed(DIRECTIONS) if name in names), None)
    header = next((row.cells for row in table.head if row.line == line), None)
    titles = 2 * len(table.head)  # names that may yet prove to be no nodes
    if {sender, receiver} == {0, 1}:
        check_size(nodes=table.count_plain_names(enough=MAX_NODES + titles) - titles)
    entries, uses = [], Counter[str]()
    for row in table.rows():
        if row.line <= line or row.cells == header:
            continue
        directed = None if kind is None else DIRECTIONS[names[kind]].get(row.cell(kind).lower())
        entry = Entry(row.line, row.cell(sender), row.cell(receiver), directed)
        entries.append(entry)
        uses[entry.sender] += 1
        uses[entry.receiver] += entry.receiver != entry.sender
        if len(uses) > MAX_NODES:
            check_size(nodes=len(uses) - titles)
    return entries, uses


def _header_is_a_link(table: Table, columns: Header, uses: Counter[str]) -> bool:
    """Nodes may be called node1 and node2, or start and end. Then they turn up in other rows too."""
    row = next((row for row in table.head if row.line == columns.line), None)
    if row is None or not row.cells[0]:
        return False
    above = [other.cells[:2] for other in table.head if other.line < row.line and len(other.cells) > 1]
    ends = [columns.names[columns.sender], columns.names[columns.receiver]]
    could_be = {columns.sender, columns.receiver} == {0, 1} and ends not in USUAL_HEADERS
    if could_be and (
        not uses or not set(map(stem, row.cells[:2])).isdisjoint(map(stem, chain(uses, *above)))
    ):
        return True
    if any(sender in uses for sender, _ in above):
        raise BadLine(row.line, "this row looks like a header, but links stand above it. Move it to the top.")
    return False


def _declared_direction(table: Table) -> bool | None:
    for comment in table.comments.values():
        if SAYS_UNDIRECTED.search(comment):
            return False
        if SAYS_DIRECTED.search(comment):
            return True
    return None


def _check_entries(table: Table, entries: list[Entry]) -> None:
    commented = {table.split(comment)[0]: line for line, comment in table.comments.items()}
    for line, sender, receiver, _ in entries:
        if not sender or not receiver:
            found = f"only {quote(sender or receiver)}" if sender or receiver else "none"
            raise BadLine(
                line,
                f"a link needs two nodes, and this row names {found}. Mend the row or put # before it. "
                "To list a node that has no links, link it to itself. If each row lists all of a node's "
                "neighbours, set format to adjacency_list.",
            )
        if receiver in ARROWS:
            raise BadLine(
                line, f"{quote(receiver)} is no node. Put only a comma, tab or space between the two."
            )
        if receiver in commented and len(receiver) > 1:
            raise BadLine(
                commented[receiver], f"node {quote(receiver)} starts like a comment. Put it in quotes."
            )


def _check_extra_cells(table: Table, rows: list[Row], uses: Counter[str]) -> None:
    """With no header, cells beyond the second may be more neighbours, or the rest of a name with spaces."""
    extras = [(row, cell) for row in rows for cell in row.cells[2:] if cell]
    if not extras:
        return
    ragged = len({row.width for row in rows}) > 1
    listed = {row.cells[0]: row.cells[1:] for row in rows}
    all_at_hand = len(table.head) < HEAD_ROWS
    mutual = len(listed) == len(rows) and all(
        other != name and (name in listed[other] if other in listed else not all_at_hand)
        for name, others in listed.items()
        for other in others
    )
    if (ragged or mutual) and all(cell in uses for _, cell in extras):
        raise BadLine(
            extras[0][0].line,
            "the cells after the second may be further neighbours, or weights, or parts of names. "
            "Set format to adjacency_list or edge_list, or add the header source,target.",
        )
    if table.separator != " ":
        return
    for row, cell in extras:
        numbered = all(map(NUMBER.fullmatch, row.cells[:2]))
        if not numbered and not NUMBER.fullmatch(cell) and (ragged or cell in uses):
            raise names_run_together(row)


def _without_decimal_points(links: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """NumPy and pandas write node 1 as 1.0 or 1.000e+00 when it shares an array with weights."""
    names = {name for link in links for name in link}
    pointed = {name for name in names if "." in name or "+" in name}
    if not pointed or not all(map(WHOLE_NUMBER.fullmatch, names)):
        return links
    if any(not float(name).is_integer() or abs(float(name)) > 2**53 for name in pointed):
        raise InputError(
            "some node ids are fractions, or were rounded on export. Save them as whole numbers."
        )
    whole = {name: str(int(float(name))) for name in pointed}
    return [(whole.get(sender, sender), whole.get(receiver, receiver)) for sender, receiver in links]
