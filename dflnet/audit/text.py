"""The findings, for a person at a terminal."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from dflnet.audit.case import Case
from dflnet.audit.findings import mixing_name
from dflnet.kinds import NodeId
from dflnet.kinds.spelling import printable
from dflnet.placement.cascade import why_linear

MOST_NAMED = 20
MOST_WAVES = 12


def placed_lines(case: Case, found: dict[str, Any]) -> Iterator[str]:
    yield setting(case)
    seed = f", seed {found['seed']}" if case.placement.drawn else ""
    yield f"strategy  {name(found['strategy'])}{seed}"
    yield f"nodes     {names(found['nodes'])}"
    if "fallen" in found:
        fallen = found["fallen"]
        yield (
            f"fallen    {len(fallen):,}, in this order: {names(fallen, MOST_NAMED)}"
            if fallen
            else "fallen    none"
        )
    yield f"BPI       {found['bpi']:.4f}"
    yield f"capture   {found['capture']:.4f}"
    if "capture_bound" in found:
        yield f"          {_distance(found['capture'], found)}"


def audit_parts(case: Case, found: dict[str, Any]) -> Iterator[RenderableType]:
    """The answer in words, then the strategies."""
    outvoted = found["ranked_by"] == "fallen"
    yield from map(Text, _cascade_answer(case, found) if outvoted else _capture_answer(case, found))
    yield Text(f"\n{setting(case)}\n")
    yield _strategies(found["strategies"], outvoted)
    if outvoted:
        yield from _own_cascade(found)
    else:
        yield from _exposure(found)


def _cascade_answer(case: Case, found: dict[str, Any]) -> Iterator[str]:
    worst, half, size = found["worst"], found["half"], len(case.site.ids)
    under = f"Under {_rule(case)},"
    if worst["fallen"]:
        yield f"{under} {_most_dangerous(worst['nodes'])}"
        who = "It brings" if case.count == 1 else "They bring"
        yield f"{who} down {len(worst['fallen']):,} of the {size - case.count:,} honest nodes, in this order:"
        for number, wave in enumerate(worst["waves"][:MOST_WAVES], start=1):
            yield f"  {number:>2}. {names(wave, MOST_NAMED)}"
        if later := worst["waves"][MOST_WAVES:]:
            yield f"      and {sum(map(len, later)):,} more, in {counted(len(later), 'wave')}"
        if not worst["exact"]:
            yield "That is the worst set found; there are too many to try them all."
    elif worst["exact"]:
        yield f"{under} no set of {counted(case.count, 'node')} brings down any other."
    else:
        yield f"{under} the search found no set of {counted(case.count, 'node')} that brings down any other."
    if half is None:
        yield "No adversaries bring down half of the network, since too many nodes are protected."
    else:
        count, nodes = len(half["nodes"]), names(half["nodes"], MOST_NAMED)
        adversaries = "1 adversary" if count == 1 else f"{count:,} adversaries"
        fewer = "" if half["exact"] else " Fewer may do."
        yield f"To hold half of the network takes {adversaries}: {nodes}.{fewer}"


def _capture_answer(case: Case, found: dict[str, Any]) -> Iterator[str]:
    worst = found["worst"]
    answer = _most_dangerous(worst["nodes"])
    yield answer[0].upper() + answer[1:]
    yield f"Under plain averaging, {worst['capture']:.0%} of an honest node's model then comes from adversaries."
    if case.defense:
        yield f"{why_linear(case.site)}, so the ranking is by capture."


def _most_dangerous(nodes: list[NodeId]) -> str:
    if len(nodes) == 1:
        return f"the most dangerous node is {names(nodes)}."
    return f"the {len(nodes):,} most dangerous nodes together are {names(nodes, MOST_NAMED)}."


def _strategies(rows: list[dict[str, Any]], outvoted: bool) -> Table:
    table = Table(box=None, pad_edge=False, expand=True)
    table.add_column("strategy", no_wrap=True)
    for score in ["fallen", "capture", "BPI"] if outvoted else ["capture", "BPI"]:
        table.add_column(score, justify="right", no_wrap=True)
    table.add_column("nodes", no_wrap=True, ratio=1)
    for row in rows:
        scores = [f"{row['capture']:.4f}", f"{row['bpi']:.4f}"]
        spread = "capture {:.4f} to {:.4f}".format(*row["capture_range"])
        if outvoted:
            scores.insert(0, f"{row['fallen_mean']:.1f}")
            spread = "fallen {} to {}".format(*row["fallen_range"])
        drawn = Text(f"mean of {row['draws']} draws; {spread}", "dim")
        table.add_row(row["strategy"], *scores, drawn if row["draws"] > 1 else Text(names(row["nodes"])))
    return table


def _own_cascade(found: dict[str, Any]) -> Iterator[Text]:
    if found["nodes"] != found["worst"]["nodes"]:
        yield Text(f"\nUnder the placement {name(found['strategy'])}", "bold")
        yield Text(f"  Adversaries: {names(found['nodes'], MOST_NAMED)}")
        yield Text(f"  Fallen: {names(found['fallen'], MOST_NAMED)}")


def _exposure(found: dict[str, Any]) -> Iterator[Text]:
    best = found["strategies"][0]
    yield Text(f"\n{best['strategy']}: {_distance(best['capture'], found)}\n")
    yield Text("Single nodes, by their capture as the only adversary", "bold")
    yield from _ranking(found["dangerous"], "capture")
    under = f"{name(found['strategy'])}, where the mean is {found['capture']:.4f}"
    yield Text(f"\nMost exposed honest nodes under {under}", "bold")
    yield from _ranking(found["exposed"], "exposure")
    yield Text(f"  Adversaries: {names(found['nodes'])}")


def setting(case: Case) -> str:
    site, graph = case.site, case.site.overlay()
    links = counted(graph.number_of_edges(), "arc" if graph.is_directed() else "link")
    defense = f", {_rule(case)}" if case.defense else ""
    return (
        f"{case.count:,} of {len(graph):,} nodes, {links}, "
        f"{mixing_name(site)} weights, {counted(site.horizon, 'round')}{defense}"
    )


def _rule(case: Case) -> str:
    """As in `nnm + median`."""
    return " + ".join(map(name, case.rule))


def _distance(score: float, found: dict[str, Any]) -> str:
    bound = found["capture_bound"]
    if math.isclose(score, bound, abs_tol=1e-9):
        return "the highest that any placement reaches"
    percent = math.floor(1000 * score / bound) / 10
    if found["capture_bound_exact"]:
        return f"{percent}% of the best placement's {bound:.4f}"
    return f"at least {percent}% of the best; no placement exceeds {math.ceil(bound * 1e4) / 1e4:.4f}"


def _ranking(rows: list[dict[str, Any]], score: str) -> Iterator[Text]:
    return (Text(f"  {row[score]:.4f}  {name(row['node'])}") for row in rows)


def counted(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def names(ids: Sequence[NodeId], most: int | None = None) -> str:
    shown = ids[:most]
    more = f" and {len(ids) - len(shown):,} more" if len(shown) < len(ids) else ""
    return (", ".join(map(name, shown)) or "none") + more


def name(node: NodeId) -> str:
    """In quotes if it could be misread in a list."""
    text = str(node)
    if not text or text != text.strip() or "," in text:
        text = json.dumps(text, ensure_ascii=False)
    return printable(text, len(text))
