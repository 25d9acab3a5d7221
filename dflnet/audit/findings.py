"""What `place` and `audit` find, as the plain data that `--json` prints."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np

from dflnet.audit.case import Case
from dflnet.placement.base import Placement, Site
from dflnet.placement.capture import Capture, capture_ceiling, most_dangerous
from dflnet.placement.cascade import worst_cascade
from dflnet.placement.cascade_search import fewest_for
from dflnet.placement.scores import bpi_score, capture_score, exposure
from dflnet.placement.select import select
from dflnet.placement.spread import can_be_outvoted, spread_of
from dflnet.placement.ties import highest
from dflnet.topology.mixing import mixing_matrix

LISTED = 5
"""How many dangerous and exposed nodes an audit names."""


def placed(case: Case) -> dict[str, Any]:
    """The chosen nodes and their scores. For `capture`, also how far they can be from the best."""
    site = case.site
    found: dict[str, Any] = {
        "nodes": [site.ids[node] for node in case.nodes],
        "bpi": bpi_score(site, case.nodes),
        "capture": capture_score(site, case.nodes),
        "strategy": case.placement.name_of_kind(),
        "count": case.count,
        "seed": case.seed,
        "horizon": site.horizon,
        "mixing": mixing_name(site),
    }
    if case.defense:
        found |= {"defense": " + ".join(case.rule), **_cascade(site, case.nodes)}
    if isinstance(case.placement, Capture):
        found |= _bound(case, found["capture"], case.placement.exhaustive)
    return found


def audited(case: Case, draws: int, on_strategy: Callable[[str], None] = lambda _: None) -> dict[str, Any]:
    """Every built-in strategy on the case's network, strongest first, and the nodes that matter most."""
    site, rows = case.site, []
    for name, kind in Placement.built_in().items():
        if name != "fixed":
            on_strategy(name)
            rows.append(_trial(case, kind.model_validate({}), draws if kind.drawn else 1))
    outvoted = can_be_outvoted(site)
    rows.sort(key=lambda row: -round(row["capture"], 9))
    if outvoted:
        rows.sort(key=lambda row: (-row["fallen_mean"], row["strategy"] != "cascade"))
    own = placed(case)
    return {
        **own,
        **(_worst_cascade(case) if outvoted else _worst_capture(case)),
        **_bound(case, max(own["capture"], *(row["capture_range"][1] for row in rows))),
        "strategies": rows,
        "dangerous": [{"node": site.ids[node], "capture": x} for node, x in most_dangerous(site, LISTED)],
        "exposed": [{"node": site.ids[node], "exposure": x} for node, x in most_exposed(case).items()],
    }


def mixing_name(site: Site) -> str:
    """`protocol` where the protocol has weights of its own."""
    if site.weights_of is None:
        return site.mixing
    usual = "uniform" if site.overlay().is_directed() else site.mixing
    return "protocol" if abs(site.weights() - mixing_matrix(site.overlay(), usual)).max() > 1e-12 else usual


def most_exposed(case: Case) -> dict[int, float]:
    shares = exposure(case.site, case.nodes)
    honest = np.setdiff1d(np.arange(len(shares)), case.nodes)
    worst = honest[highest(shares[honest], min(LISTED, len(honest)))]
    return {int(node): float(shares[node]) for node in worst}


def _trial(case: Case, placement: Placement, draws: int) -> dict[str, Any]:
    """Means over consecutive seeds, and the nodes of the first."""
    choices = [sorted(select(placement, case.site, case.count, case.seed + draw)) for draw in range(draws)]
    bpi, capture = ([score(case.site, nodes) for nodes in choices] for score in (bpi_score, capture_score))
    row = {
        "strategy": placement.kind,
        "nodes": [case.site.ids[node] for node in choices[0]],
        "bpi": fmean(bpi),
        "capture": fmean(capture),
        "draws": draws,
        "bpi_range": [min(bpi), max(bpi)],
        "capture_range": [min(capture), max(capture)],
    }
    if case.defense:
        fallen = spread_of(case.site).fallen(np.array(choices)).astype(int).tolist()
        row["fallen"] = _cascade(case.site, choices[0])["fallen"]
        row |= {"fallen_mean": fmean(fallen), "fallen_range": [min(fallen), max(fallen)]}
    return row


def _cascade(site: Site, adversaries: list[int]) -> dict[str, Any]:
    waves = [[site.ids[node] for node in wave] for wave in spread_of(site).waves(adversaries)]
    return {"fallen": [node for wave in waves for node in wave], "waves": waves}


def _worst_cascade(case: Case) -> dict[str, Any]:
    """The most dangerous set, and the smallest that brings down half of the network, itself counted."""
    site, worst = case.site, worst_cascade(case.site, case.count, True)
    half, exact = fewest_for(spread_of(site), math.ceil(len(site.ids) / 2), worst.nodes)
    return {
        "ranked_by": "fallen",
        "worst": {
            "nodes": [site.ids[node] for node in worst.nodes],
            **_cascade(site, worst.nodes),
            "exact": worst.exact,
        },
        "half": half and {"nodes": [site.ids[node] for node in half], "exact": exact},
    }


def _worst_capture(case: Case) -> dict[str, Any]:
    site = case.site
    nodes = sorted(select(Capture.model_validate({}), site, case.count, case.seed))
    worst = {"nodes": [site.ids[node] for node in nodes], "capture": capture_score(site, nodes)}
    return {"ranked_by": "capture", "worst": worst}


def _bound(case: Case, reached: float, exhaustive: bool = True) -> dict[str, Any]:
    ceiling, exact = capture_ceiling(case.site, case.count, exhaustive)
    # The two are summed in different orders, so an optimal score can pass its bound in the last digit.
    return {"capture_bound": max(ceiling, reached), "capture_bound_exact": exact}
