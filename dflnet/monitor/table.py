"""The nodes: a row for each while they fit; else a mark for each, and rows for those that matter most."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, zip_longest

from rich.cells import cell_len

from dflnet.monitor.cells import ATTACKED, CLEAN, FAINT, Row, cell, fit, joined, span
from dflnet.monitor.state import NodeView
from dflnet.monitor.words import number, printable, size

ADVERSARY = "◆"
GUTTER = 2
LEVELS = "▁▂▃▄▅▆▇█"
CONDITION_STYLES = {
    "starting": FAINT,
    "up": "green",
    "down": "yellow",
    "diverged": "red",
    "crashed": "bold red",
}
SHORT_CONDITIONS = {"starting": "start", "diverged": "NaN", "crashed": "crash"}
MARKS = {"starting": "·", "down": "×", "diverged": "?", "crashed": "!"}


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    text: Callable[[NodeView], str]
    right: bool = False


def node_table(nodes: list[NodeView], width: int, height: int) -> list[Row]:
    """At most `height` rows."""
    if height < 2 or not nodes:
        return []
    name_width = min(16, max(3, *(cell_len(printable(view.node)) for view in nodes))) + 1
    hosts = {view.host or "" for view in nodes}
    host_width = min(20, max(4, *(cell_len(printable(host)) for host in hosts)))
    narrowest = _width(_narrow(name_width, 5))
    most = max(1, (width + GUTTER) // (narrowest + GUTTER))
    blocks = math.ceil(len(nodes) / (height - 1))
    above: list[Row] = []
    if blocks > most:
        above = _overview(nodes, width, max(1, (height - 3) // 2))
        blocks = most
        shown = _most_telling(nodes, blocks * max(0, height - len(above) - 2))
        above.append(_key(len(shown), len(nodes), width))
        nodes = shown
    if not nodes:
        return above[:height]
    room = (width + GUTTER) // blocks - GUTTER
    columns = _columns(name_width, host_width, room)
    depth = math.ceil(len(nodes) / blocks)
    heading = [span(" ".join(cell(it.title, it.width, right=it.right) for it in columns), "bold underline")]
    stacks = [
        [heading, *(_row(view, columns) for view in nodes[start : start + depth])]
        for start in range(0, len(nodes), depth)
    ]
    gutter = span(" " * GUTTER)
    return above + [
        [piece for part in parts if part for piece in (gutter, *part)][1:] for parts in zip_longest(*stacks)
    ]


def _width(columns: list[Column]) -> int:
    return sum(column.width + 1 for column in columns) - 1


def _columns(name_width: int, host_width: int, room: int) -> list[Column]:
    wide = [
        Column(" node", name_width + 1, _name),
        Column("role", 9, lambda view: view.role),
        Column("state", 8, lambda view: view.condition),
        Column("host", host_width, _host),
        Column("accuracy", 8, lambda view: f"{view.score.accuracy:.1f}%" if view.score else "", right=True),
        Column("loss", 6, _loss, right=True),
        Column("sent", 6, lambda view: _bytes(view.sent_bytes), right=True),
        Column("recv", 6, lambda view: _bytes(view.received_bytes), right=True),
    ]
    if (spare := room - _width(wide) - 1) >= 11:
        return [*wide, Column(" neighbours", spare, _neighbors)]
    name_width = max(4, min(name_width, room - _width(_narrow(0, 5))))
    return _narrow(name_width, max(5, min(host_width, room - _width(_narrow(name_width, 0)))))


def _narrow(name_width: int, host_width: int) -> list[Column]:
    return [
        Column("node", name_width, _name),
        Column("state", 5, lambda view: SHORT_CONDITIONS.get(view.condition, view.condition)),
        Column("host", host_width, _host),
        Column(
            "nbrs", 4, lambda view: "" if view.neighbors is None else str(len(view.neighbors)), right=True
        ),
        Column("acc%", 4, _accuracy, right=True),
        Column("loss", 5, _loss, right=True),
        Column("sent", 5, lambda view: _bytes(view.sent_bytes), right=True),
    ]


def _name(view: NodeView) -> str:
    return (ADVERSARY if view.role == "adversary" else " ") + printable(view.node)


def _host(view: NodeView) -> str:
    return printable(view.host or "")


def _accuracy(view: NodeView) -> str:
    return f"{view.score.accuracy:.1f}".replace("100.0", "100") if view.score else ""


def _loss(view: NodeView) -> str:
    return number(view.score.loss) if view.score and view.score.loss is not None else ""


def _bytes(count: int | None) -> str:
    return "" if count is None else size(count)


def _neighbors(view: NodeView) -> str:
    if view.neighbors is None:
        return ""
    return f" {len(view.neighbors):>2}: " + printable(" ".join(map(str, view.neighbors[:40])) or "none")


def _row(view: NodeView, columns: list[Column]) -> Row:
    base = FAINT if view.condition == "down" else ATTACKED if view.role == "adversary" else ""
    styles = {"state": CONDITION_STYLES[view.condition], "host": FAINT, " neighbours": FAINT}
    row = []
    for column in columns:
        # Hosts differ at the end: 10.0.0.11, 10.0.0.12.
        text = cell(column.text(view), column.width, right=column.right, keep_end=column.title == "host")
        row.append((text if column is columns[-1] else text + " ", styles.get(column.title, base)))
    return [span("".join(text for text, _ in run), style) for style, run in groupby(row, lambda it: it[1])]


def _most_telling(nodes: list[NodeView], room: int) -> list[NodeView]:
    """Crashed nodes, then the honest ones that fare worst, with a few adversaries."""
    crashed = [view for view in nodes if view.condition == "crashed"]
    live = [view for view in nodes if view.condition not in ("down", "crashed")]
    adversaries = [view for view in live if view.role == "adversary"]
    honest = sorted((view for view in live if view.role == "honest"), key=_standing)
    honest = (crashed + honest)[: room - min(len(adversaries), room // 4)]
    return (honest + adversaries + [view for view in nodes if view.condition == "down"])[:room]


def _standing(view: NodeView) -> tuple[bool, float]:
    return view.condition != "diverged", view.score.accuracy if view.score else math.inf


def _overview(nodes: list[NodeView], width: int, height: int) -> list[Row]:
    """A mark for each node, in order and in tens."""
    tens = max(1, (width + 1) // 11)
    rows = []
    for first in range(0, len(nodes), 10 * tens)[:height]:
        marks = []
        for index, view in enumerate(nodes[first : first + 10 * tens]):
            marks += [(" ", CLEAN), _mark(view)] if index and index % 10 == 0 else [_mark(view)]
        rows.append(
            [span("".join(m for m, _ in run), style) for style, run in groupby(marks, lambda it: it[1])]
        )
    if (left_out := len(nodes) - len(rows) * 10 * tens) > 0:
        rows[-1] = [span(f"and {left_out + 10 * tens} more nodes", FAINT)]
    return rows


def _mark(view: NodeView) -> tuple[str, str]:
    if view.condition != "up":
        return MARKS[view.condition], CONDITION_STYLES[view.condition]
    if view.role == "adversary":
        return ADVERSARY, ATTACKED
    return LEVELS[min(7, int(view.score.accuracy * 0.08))] if view.score else "•", CLEAN


def _key(shown: int, total: int, width: int) -> Row:
    parts = [
        [span("▁▄█", CLEAN), span(" accuracy", FAINT)],
        *(
            [span(MARKS[it], CONDITION_STYLES[it]), span(f" {it}", FAINT)]
            for it in ("down", "diverged", "crashed")
        ),
        [span(f"below: {shown} of {total}, weakest first", FAINT)],
    ]
    return fit(joined(parts, width), width)
