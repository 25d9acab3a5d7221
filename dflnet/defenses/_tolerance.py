"""How many of a node's neighbours a rule takes to be adversaries."""

from __future__ import annotations

import math
from typing import Annotated

from pydantic import Field

from dflnet.deferred import nx

Tolerance = Annotated[
    float, Field(gt=0, lt=1, description="the share of a node's neighbours that may be adversaries")
]

ROUNDING = 1e-9


def share_of(degree: int, share: float) -> int:
    """⌊share·degree⌋, where 0.29 × 100 is 29."""
    return math.floor(share * degree + ROUNDING)


def tolerated(degree: int, tolerance: float, bearable: int) -> int:
    """f = ⌊tolerance·degree⌋, at least 1, and at most what the rule can bear."""
    return min(max(share_of(degree, tolerance), 1), max(bearable, 0))


def in_degrees(graph: nx.Graph) -> dict[int, int]:
    return dict(graph.in_degree if graph.is_directed() else graph.degree)


def hearing_fewer_than(graph: nx.Graph, degree: int) -> int:
    """How many nodes have fewer in-neighbours than that. One that hears nobody needs no protection."""
    return sum(0 < heard < degree for heard in in_degrees(graph).values())
