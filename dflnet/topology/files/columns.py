"""Which columns of an edge list hold the two ends of a link."""

import re
from typing import NamedTuple

from dflnet.topology.files.table import MAX_TITLE_ROWS, Row, Table

SENDERS = {"source", "src", "from", "sender", "origin", "start", "tail", "parent", "quelle", "von", "origen"}
RECEIVERS = {
    *("target", "tgt", "dst", "dest", "destination", "to", "receiver", "recipient", "end", "head", "child"),
    *("ziel", "nach", "cible", "destino"),
}
NOUNS = ("node", "vertex", "peer", "host", "router", "switch", "device", "site", "station", "city", "ip")
# What may stand around a sender's or a receiver's word, as in FromNodeId, src_ip or "Target device".
AROUND = re.compile(rf"^({'|'.join(NOUNS)})|({'|'.join(NOUNS)})?(id|name|label|address|s)?$")
STEMS = (*NOUNS, "id", "v", "n", "var", "name", "endpoint", "column")
PAIRS = [
    *(("u", "v"), ("i", "j"), ("aend", "bend"), ("aend", "zend")),
    *((stem + a, stem + b) for stem in STEMS for a, b in ("12", "ab", "az")),
]
NOT_ENDS = {
    *("", "id", "index", "no", "nr", "row", "unnamed0", "edge", "edgeid", "link", "linkid"),
    *("weight", "cost", "type", "time", "date"),
}


class Header(NamedTuple):
    line: int
    names: list[str]
    sender: int
    receiver: int

    @property
    def runs_on(self) -> bool:
        """Whether the names of the two ends only start a series."""
        stem, last = self.names[self.receiver][:-1], self.names[self.receiver][-1:]
        return last in ("2", "b") and stem + chr(ord(last) + 1) in self.names


def known_header(table: Table) -> Header | None:
    """The row, or the comment above the data, that calls two columns something like source and target."""
    widest = max(len(row.cells) for row in table.head[len(table.head) // 2 :])
    for row in table.head[:MAX_TITLE_ROWS]:
        if table.separator == " " and len(row.cells) > widest + 1:
            continue  # a title, such as "Links from site to site"
        # Short names such as u, v or n1, n2 may well be nodes, and count only in the first row.
        if header := _recognise(row.line, row.cells, short_names=row is table.head[0]):
            return header
    above = [line for line in table.comments if line < table.head[0].line]
    cells = table.split(table.comments[above[-1]].lstrip("#%/ ")) if above else []
    return _recognise(above[-1], cells, True) if len(cells) == len(table.head[0].cells) else None


def unknown_header(row: Row) -> Header:
    """The first two columns, but for those whose names rule them out."""
    names = [_plain(cell) for cell in row.cells]
    ends = [column for column, name in enumerate(names) if name not in NOT_ENDS]
    return Header(row.line, names, *(ends[:2] if len(ends) >= 2 else (0, 1)))


def _recognise(line: int, cells: list[str], short_names: bool) -> Header | None:
    names = [_plain(cell) for cell in cells]
    for words in names, [AROUND.sub("", name) for name in names]:
        senders = [column for column, word in enumerate(words) if word in SENDERS]
        receivers = [column for column, word in enumerate(words) if word in RECEIVERS]
        if senders and receivers:
            # Beside a source and a target, "start" and "end" are times.
            sender, receiver = (
                min(c, key=lambda i: names[i] in ("start", "end")) for c in (senders, receivers)
            )
            return Header(line, names, sender, receiver)
    for first, second in PAIRS if short_names else []:
        if first in names and second in names:
            return Header(line, names, names.index(first), names.index(second))
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
