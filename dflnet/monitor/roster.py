"""The nodes: a row for each while they fit; else a mark for each, and rows for those that matter most."""

import math

from dflnet.monitor.cells import ATTACKED, FAINT, Row, joined, span, spans
from dflnet.monitor.state import NodeView
from dflnet.monitor.table import ADVERSARY, CONDITION_STYLES, blocks_that_fit, table

LEVELS = "▁▂▃▄▅▆▇█"
MARKS = {"starting": "·", "down": "×", "diverged": "?", "crashed": "!"}
SELECTED_ROWS = 16


def roster(nodes: list[NodeView], width: int, height: int) -> list[Row]:
    """At most `height` rows."""
    if height < 2 or not nodes:
        return []
    needed, possible = math.ceil(len(nodes) / (height - 1)), blocks_that_fit(nodes, width)
    if needed <= possible:
        return table(nodes, width, needed)
    marks = _overview(nodes, width, max(1, (height - 3) // 2))
    blocks, depth = min(possible, 2), min(SELECTED_ROWS, height - len(marks) - 2)
    if depth < 1:
        return marks
    chosen = _most_telling(nodes, blocks * depth)
    return [*marks, _key(len(chosen), len(nodes), width), *table(chosen, width, blocks)]


def _most_telling(nodes: list[NodeView], room: int) -> list[NodeView]:
    """A crashed node, then the honest ones that fare worst, with a few adversaries."""
    crashed = [view for view in nodes if view.condition == "crashed"]
    down = [view for view in nodes if view.condition == "down"]
    live = [view for view in nodes if view.condition not in ("down", "crashed")]
    adversaries = [view for view in live if view.role == "adversary"]
    honest = sorted((view for view in live if view.role == "honest"), key=_standing)
    first = (crashed + honest)[: room - min(len(adversaries), room // 4)]
    return (first + adversaries + down)[:room]


def _standing(view: NodeView) -> tuple[bool, float]:
    return view.condition != "diverged", view.score.accuracy if view.score else math.inf


def _overview(nodes: list[NodeView], width: int, height: int) -> list[Row]:
    """A mark for each node, in order and in tens."""
    in_a_row = 10 * max(1, (width + 1) // 11)
    shown = nodes if len(nodes) <= in_a_row * height else nodes[: in_a_row * (height - 1)]
    rows = []
    for first in range(0, len(shown), in_a_row):
        marks = []
        for index, view in enumerate(shown[first : first + in_a_row], 1):
            mark, style = _mark(view)
            marks.append((mark if index % 10 or index == in_a_row else f"{mark} ", style))
        rows.append(spans(marks))
    if len(shown) < len(nodes):
        rows.append([span(f"and {len(nodes) - len(shown)} more nodes", FAINT)])
    return rows


def _mark(view: NodeView) -> tuple[str, str]:
    if view.condition != "up":
        return MARKS[view.condition], CONDITION_STYLES[view.condition]
    if view.role == "adversary":
        return ADVERSARY, ATTACKED
    return LEVELS[min(7, int(8 * view.score.accuracy / 100))] if view.score else "•", ""


def _key(shown: int, total: int, width: int) -> Row:
    parts = [[span("▁▄█"), span(" accuracy", FAINT)]]
    for condition in ("down", "diverged", "crashed"):
        parts.append([span(MARKS[condition], CONDITION_STYLES[condition]), span(f" {condition}", FAINT)])
    return joined([*parts, [span(f"below: {shown} of {total}, weakest first", FAINT)]], width)
