"""The rows of an edge list that are no links: counts, titles, unfamiliar headers and totals."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from dflnet.topology.files.listing import BadLine, quote
from dflnet.topology.files.table import NUMBER, SPREADSHEET_ERROR, TOTAL, WHOLE_NUMBER, Row, Table
from dflnet.topology.limits import check_size

COUNT = re.compile(r"[0-9]{1,18}")
MISSING = {"nan", "inf", "na", "n/a", "null", "none", "?"}


class Entry(NamedTuple):
    """A row that may be a link."""

    line: int
    sender: str
    receiver: str
    directed: bool | None


def declared_nodes(table: Table, entries: list[Entry], remarks: list[str]) -> tuple[list[Entry], list[str]]:
    """Take off a first row that counts the nodes, or the nodes and links. It may imply isolated nodes."""
    if not entries or not COUNT.fullmatch(entries[0].sender):
        return entries, []
    (line, count, links, _), rest = entries[0], entries[1:]
    if links and (links != str(len(rest)) or table.separator != " " or len(table.head[0].cells) > 2):
        return entries, []
    nodes, names = int(count), _names(rest)
    if links:
        if nodes != len(names) or not _numberings(nodes, names):
            return entries, []
        if len(rest) < nodes or (count in names and len(rest) == nodes + 1):
            raise BadLine(
                line,
                f"{nodes} and {links} may be a link, or count the nodes and links. "
                "Put # before the row if they count, or set header to false if not.",
            )
        remarks.append(f"took line {line} for the counts of nodes and links")
    if nodes == len(names):
        return rest, []
    check_size(nodes=nodes)
    numberings = _numberings(nodes, names)
    if len(numberings) == 1:
        return rest, numberings[0]
    raise BadLine(
        line,
        f"this row counts {nodes} nodes, but the links name {len(names)}. Remove the row. "
        "To list a node that has no links, link it to itself.",
    )


def _numberings(nodes: int, names: set[str]) -> list[list[str]]:
    """Of counting from 0 and from 1, those that cover `names`."""
    both = ([str(node) for node in range(first, first + nodes)] for first in (0, 1))
    return [numbering for numbering in both if names.issubset(numbering)]


def drop_titles(
    table: Table, entries: list[Entry], uses: Counter[str], below_header: bool, remarks: list[str]
) -> tuple[list[Entry], Row | None]:
    """The entries that are links, and the row just above them if it seems to name their columns.

    A row is suspect if none of the words at its ends stands in any other row, even with another number.
    """

    def is_suspect(entry: Entry) -> bool:
        words = [end for end in (entry.sender, entry.receiver) if end and not NUMBER.fullmatch(end)]
        if not words:
            return not (entry.sender or entry.receiver)
        return all(uses[word] == 1 and stems[stem(word)] <= 2 for word in words)

    stems = Counter(stem(name) for name in uses if not NUMBER.fullmatch(name))

    skipped = []
    if len(entries) > 1 and TOTAL.fullmatch(entries[-1].sender) and is_suspect(entries[-1]):
        skipped, entries = [entries[-1]], entries[:-1]
    rows = {row.line: row for row in table.head}
    suspects = list(takewhile(is_suspect, entries[: len(rows) // 2 + 1]))[: len(entries) - 1]
    body = entries[len(suspects) :]
    numbered = bool(body) and all(map(WHOLE_NUMBER.fullmatch, _names(e for e in body if not is_suspect(e))))
    numbered &= not all(map(is_suspect, body))
    sample = [rows[entry.line] for entry in body[: len(rows)] if entry.line in rows]

    titles = 0
    for position, entry in enumerate(suspects, 1):
        if sample and _is_title(entry, rows[entry.line], sample, numbered, uses, below_header):
            titles = position
    if titles < len(suspects) and not below_header and not all(map(is_suspect, body)):
        entry = suspects[titles]
        if table.separator == " " and any(
            cell in uses for cell in rows[entry.line].cells[2:] if cell.isalpha()
        ):
            raise names_run_together(rows[entry.line])
        if not any(uses[end] > 1 for end in (entry.sender, entry.receiver)) or table.separator == " ":
            raise _unclear(entry)
    if numbered and (stray := next((e for e in body if _has_no_number(e) and is_suspect(e)), None)):
        raise _unclear(stray)
    in_one_block = len(body) > 2 and body[-2].line - body[0].line == len(body) - 2
    if in_one_block and body[-1].line > body[-2].line + 1 and body[-1].receiver and is_suspect(body[-1]):
        raise BadLine(
            body[-1].line,
            "this row stands apart, and may be a link or a footer. "
            "Put # before it if it is a footer, or move it up to the other links.",
        )

    skipped = suspects[:titles] + skipped
    if skipped:
        shown = ", ".join(
            f"line {entry.line} ({quote(entry.sender or entry.receiver)})" for entry in skipped[:3]
        )
        remarks.append(f"skipped {shown}{' and more' * (len(skipped) > 3)} as headings")
    last = rows[suspects[titles - 1].line] if titles else None
    return entries[titles:], last if last and len(last.cells) == len(sample[0].cells) else None


def _is_title(
    entry: Entry, row: Row, sample: list[Row], numbered: bool, uses: Counter[str], below_header: bool
) -> bool:
    """Whether a suspect row differs in form from the rows of data."""
    if not entry.sender and not entry.receiver:
        return True
    if not entry.sender or not entry.receiver:
        return not below_header
    if entry.sender.endswith(":") or (numbered and uses[entry.sender] == uses[entry.receiver] == 1):
        return True
    if not below_header and all(len(row.cells) != len(other.cells) for other in sample) and len(sample) > 1:
        last = row.cells[-1]
        return (
            uses[entry.receiver] == 1 and len(row.cells) > 2 and not (last in uses or NUMBER.fullmatch(last))
        )
    return not below_header and any(
        not NUMBER.fullmatch(cell) and all(NUMBER.fullmatch(other.cell(column)) for other in sample)
        for column, cell in enumerate(row.cells)
        if column >= 2 and cell
    )


def stem(name: str) -> str:
    """What node1 and node2 have in common."""
    return re.sub(r"\d+", "#", name)


def _names(entries: Iterable[Entry]) -> set[str]:
    return {name for entry in entries for name in (entry.sender, entry.receiver)}


def _has_no_number(entry: Entry) -> bool:
    return (
        bool(entry.receiver) and not NUMBER.fullmatch(entry.sender) and not NUMBER.fullmatch(entry.receiver)
    )


def check_no_id_is_missing(entries: list[Entry]) -> None:
    """Tools write a word for a missing value. Among names, though, NA may be a place."""
    words = {name for name in _names(entries) if not NUMBER.fullmatch(name)}
    missing = {word for word in words if word.lower() in MISSING}
    missing = (missing if missing == words else set()) | set(filter(SPREADSHEET_ERROR.fullmatch, words))
    for line, *ends, _ in entries if missing else []:
        for end in missing.intersection(ends):
            raise BadLine(line, f"{quote(end)} stands where a node's id is missing. Mend or remove the row.")


def names_run_together(row: Row) -> BadLine:
    return BadLine(
        row.line,
        f"cannot tell where the names end in {quote(' '.join(row.cells))}. Separate them with commas "
        "or tabs, or put them in quotes. If each name is one word, set format to edge_list.",
    )


def _unclear(entry: Entry) -> BadLine:
    return BadLine(
        entry.line,
        f"{quote(entry.sender)} and {quote(entry.receiver)} may be a link or a heading. "
        "Put # before the row if it is a heading, or set header to false if it is a link.",
    )
