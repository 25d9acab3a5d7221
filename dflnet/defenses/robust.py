"""What a rule needs to hold under `sab`, where the tracker is a second way in."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dflnet.defenses._vectors import norm
from dflnet.defenses.base import Defense, Selector, View
from dflnet.deferred import nx, torch
from dflnet.topology.mixing import uniform

_SETTLING_ROUNDS = 100
_SMALLEST_TRACKER = 1e-3


class Briefing(NamedTuple):
    own_scale: float
    scales: dict[int, float]
    """By in-neighbour, the size of its tracker shares where every node's gradient is 1."""
    particulars: Any


class Robust(Defense):
    """A rule that clips or trims, by overriding `aggregate`. It treats tracker shares as it does models."""

    tracker_decay: float = Field(
        0.3, ge=0, le=1, description="under sab, how far a tracker returns to the node's gradient each round"
    )

    def temper(self, tracker: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
        """y ← y + decay·(g_old − y)

        A tracker adds up all that it is ever given. Without decay, each error that a rule makes or lets
        through stays for good, and a neighbour that takes shares but is refused drains the rest to nothing.
        """
        return tracker.lerp(gradient, self.tracker_decay)

    def total(self, view: View) -> torch.Tensor:
        """Σ_j σ_j × the rule's aggregate of the s_j / σ_j, for shares s and their scales σ."""
        scales = _scales(view)
        return self.aggregate(comparable(view)) * (sum(scales) / min(scales))

    def particulars(self, graph: nx.Graph, survey: Any) -> Mapping[int, Any]:
        """What else each node must know. It arrives as `view.briefing.particulars`."""
        return {}

    def brief(self, graph: nx.Graph, survey: Any) -> Mapping[int, Briefing]:
        scales, particulars = share_scales(graph, self.tracker_decay), self.particulars(graph, survey)
        heard = graph.pred if graph.is_directed() else graph.adj
        return {i: Briefing(scales[i], {j: scales[j] for j in heard[i]}, particulars.get(i)) for i in graph}


class RobustSelector(Selector, Robust):
    """A rule that takes or refuses models, by overriding `select`. Other vectors are judged by their size.

    Honest gradients and trackers are mostly noise, and lie as far from each other as from zero. A test of
    nearness that suits models would turn them all away.
    """

    size_limit: float = Field(
        2, ge=1, description="refuse a tracker share or gradient over this many times the usual size"
    )

    @abstractmethod
    def select(self, view: View) -> Sequence[bool]:
        """For each sender, whether to use its model."""

    def accept(self, view: View) -> Sequence[bool]:
        """‖v_j‖ ≤ size_limit · max(‖v_i‖, the median of all the norms), for any part but the model."""
        if view.part == "model":
            return self.select(view)
        sizes = np.array([norm(vector) for vector in (view.own, *view.received)]) / _scales(view)
        return (sizes[1:] <= self.size_limit * max(sizes[0], median_low(sizes))).tolist()


def share_scales(graph: nx.Graph, decay: float) -> list[float]:
    """σ = y / (outdeg + 1), where y = decay + (1 − decay)·B y is the tracker that gradients of 1 lead to."""
    push = uniform(graph.reverse(copy=False) if graph.is_directed() else graph).T
    trackers = np.ones(len(graph))
    for _ in range(_SETTLING_ROUNDS):
        trackers = decay + (1 - decay) * (push @ trackers)
    return (np.maximum(trackers, _SMALLEST_TRACKER) * push.diagonal()).tolist()


def comparable(view: View) -> View:
    """The view with every tracker share brought to one scale: the smallest, so that none overflows."""
    scales = _scales(view)
    smallest = min(scales)
    own, *received = (
        vector if scale == smallest else vector * (smallest / scale)
        for vector, scale in zip((view.own, *view.received), scales, strict=True)
    )
    return replace(view, own=own, received=received)


def _scales(view: View) -> list[float]:
    """The node's own first."""
    if view.part != "tracker":
        return [1.0] * (len(view.senders) + 1)
    return [view.briefing.own_scale, *(view.briefing.scales[sender] for sender in view.senders)]
