"""One picture of a run, laid out for the room there is."""

from itertools import zip_longest

from dflnet import events
from dflnet.monitor.cells import ATTACKED, CLEAN, FAINT, Row, bar, fit, joined, length, span, spread
from dflnet.monitor.chart import ATTACKED_KEY, CLEAN_KEY, chart
from dflnet.monitor.history import History
from dflnet.monitor.lines import attack_figures, time_left
from dflnet.monitor.roster import roster
from dflnet.monitor.state import NodeView, RunState
from dflnet.monitor.table import ADVERSARY
from dflnet.monitor.words import counted, duration, printable

HEADING_ROWS = 3
CHART_ROWS = range(6, 17)
STATUS_STYLES = {"completed": "green", "interrupted": "yellow", "failed": "red"}
INCIDENT_STYLES = {"accident": "bold red", "attack": ATTACKED, "node": "yellow", "link": ""}


def frame(state: RunState, history: History, width: int, height: int) -> list[Row]:
    """At most `height` rows of at most `width` cells."""
    run = state.run
    if run is None:
        rows = [_task(state.preparing, width)] if state.preparing else []
    elif state.network is None and state.round == 0 and not state.crashes:
        rows = [_title(state, run, [], width), _progress(state, history, run, width)]
    else:
        rows = _running(state, history, run, width, height)
    return [fit(row, width) if length(row) > width else row for row in rows[: max(height, 1)]]


def _running(state: RunState, history: History, run: events.RunStarted, width: int, height: int) -> list[Row]:
    nodes = state.nodes()
    gap: list[Row] = [[]] if height >= 30 else []
    room = height - HEADING_ROWS - 2 * len(gap)
    least = max(CHART_ROWS[0], min(room // 4, CHART_ROWS[-1])) if room >= 12 and width >= 40 else 0
    table = roster(nodes, width, room - least)
    spare = room - len(table)
    if not gap and spare > least + 2:
        gap, spare = [[]], spare - 2
    middle = _middle(history, run, width, min(spare, CHART_ROWS[-1])) if least else []
    title, progress = _title(state, run, nodes, width), _progress(state, history, run, width)
    return [title, progress, *gap, _figures(state, history, run, width), *middle, *gap, *table]


def _title(state: RunState, run: events.RunStarted, nodes: list[NodeView], width: int) -> Row:
    up = sum(view.condition in ("up", "diverged") for view in nodes)
    facts = [[span(f"{up}/{len(nodes)} nodes up" if state.network else counted(len(run.nodes), "node"))]]
    if run.adversaries:
        facts.append([span(ADVERSARY + counted(len(run.adversaries), "adversary", "adversaries"), ATTACKED)])
    if network := state.network:
        facts.append([span(counted(network.live_links, "link"))])
        if network.components > 1:
            facts.append([span(f"{network.components} pieces", "yellow")])
    if state.cluster:
        facts.append([span(counted(len(state.cluster.hosts), "host"), FAINT)])
    facts.append([span(printable(run.engine), FAINT)])
    if state.metrics_url:
        facts.append([span(printable(state.metrics_url), FAINT)])
    name = [span(printable(run.name), "bold")]
    return spread(name, joined(facts, width - min(length(name), 24) - 2, " · "), width)


def _task(task: events.Preparing, width: int) -> Row:
    if not task.total:
        return [span(printable(task.task)), span(" …", FAINT)]
    label = [span(printable(task.task))]
    label = fit(label, min(length(label), width * 2 // 3))
    share = min(task.done / task.total, 1)
    return _with_bar(label, share, [span(f"{share:4.0%}")], width)


def _with_bar(before: Row, share: float, after: Row, width: int, style: str = "green") -> Row:
    room = max(0, width - length(before) - length(after) - 2)
    return [*before, span(" "), *bar(share, room, style), span(" "), *after]


def _progress(state: RunState, history: History, run: events.RunStarted, width: int) -> Row:
    if state.started and state.network is None and not state.ended:
        due = len(run.nodes) - len(state.left_down)
        return _task(events.Preparing(task="Starting nodes", done=state.started, total=due), width)
    if state.preparing:
        return _task(state.preparing, width)
    before = [span("round ", FAINT), span(f"{state.round:>{len(str(run.rounds))}}/{run.rounds}", "bold")]
    status: str
    style = "green"
    if state.ended:
        status, style = state.ended.status, STATUS_STYLES[state.ended.status]
    elif state.crash or state.network is None:
        status, style = "recovering" if state.crash else "starting", "yellow"
    else:
        status = time_left(state, history) or ("finishing" if state.round else "training")
    after = [span(f"{state.round / run.rounds:4.0%}  {status:>9}")]
    if history.pace is not None:
        after.append(span(f"  {duration(history.pace):>6}/round", FAINT))
    if state.traffic and state.traffic.emulated_seconds:
        after += span("  emulated ", FAINT), span(duration(state.traffic.emulated_seconds))
    return _with_bar(before, state.round / run.rounds, after, width, style)


def _figures(state: RunState, history: History, run: events.RunStarted, width: int) -> Row:
    latest = history.latest
    parts = []
    for arm, key, style in (events.CLEAN, CLEAN_KEY, CLEAN), (events.ATTACKED, ATTACKED_KEY, ATTACKED):
        if arm in run.arms:
            score = latest.arms.get(arm) if latest else None
            accuracy = "–" if score is None or score.accuracy is None else f"{score.accuracy:.1f}%"
            parts.append([span(f"{key} {arm} ", style), span(accuracy, f"bold {style}")])
    figures = attack_figures(latest.aal, latest.drift, latest.asr) if latest else []
    if latest and (score := latest.arms.get(run.arms[0])) and score.worst_accuracy is not None:
        figures.append(("worst node", f"{score.worst_accuracy:.1f}%"))
    for fate, count in state.traffic.messages.items() if state.traffic else ():
        if count and fate != "delivered":
            figures.append((fate, counted(count, "message")))
    return joined(parts + [[span(f"{name} ", FAINT), span(value, "bold")] for name, value in figures], width)


def _middle(history: History, run: events.RunStarted, width: int, height: int) -> list[Row]:
    """The curves, and beside them what has happened of late."""
    incidents = history.incidents(height)
    aside = min(width * 2 // 5, 64) if incidents else 0
    clean, attacked = history.curve(events.CLEAN), history.curve(events.ATTACKED)
    curves = chart(clean, attacked, run.rounds, run.start_round, width - aside - 2 * bool(aside), height)
    digits = len(str(run.rounds)) + 1
    news = [
        [span(f"  {f'r{it.round}':>{digits}} ", FAINT), span(str(it), INCIDENT_STYLES[it.gravity])]
        for it in incidents
    ]
    return [left + (right or []) for left, right in zip_longest(curves, news)]
