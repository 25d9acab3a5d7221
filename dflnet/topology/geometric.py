"""Random points in the unit square, linked when they are close."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx, scipy
from dflnet.errors import SettingError
from dflnet.topology._generate import (
    REDRAW_WORK,
    WORK_PER_DRAW,
    NodeCount,
    check_links,
    from_links,
    is_connected,
    never_connected,
)
from dflnet.topology.base import Topology

FEW_NODES = 200
HOPELESS = 1e-12
"""A chance of being connected that is not worth a draw."""
POINTS_PER_BATCH = 20_000
# The bound on a batched search, and its fixed costs, counted in distances computed.
MAX_DISTANCES = 100_000_000
ROW_OVERHEAD = 15
STEP_OVERHEAD = 2_500


class Geometric(Topology):
    """Random points in the unit square, linked within a radius; redrawn until connected."""

    kind: ClassVar[str] = "geometric"

    nodes: NodeCount = Field(25, description="the number of nodes")
    radius: float = Field(0.2, gt=0, description="nodes at most this far apart are linked")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_links(self._expected_links(), "radius")
        if self._is_hopeless():
            raise SettingError("radius", f"far too low to connect {self.nodes:,} nodes. Raise it.")
        points = self._draw_in_batches(rng) if self.nodes <= FEW_NODES else self._draw_one_by_one(rng)
        graph = from_links(self.nodes, links_within(points, self.radius))
        graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in enumerate(points.tolist()))
        graph.graph["radius"] = self.radius
        return graph

    def _is_hopeless(self) -> bool:
        # P(connected) ≤ the expected number of spanning trees ≤ n^(n − 2) (πr²)^(n − 1)
        n, log_area = self.nodes, math.log(math.pi) + 2 * math.log(self.radius)
        return (n - 2) * math.log(n) + (n - 1) * log_area < math.log(HOPELESS)

    def _expected_links(self) -> float:
        # P(two points lie within r) = πr² − 8r³/3 + r⁴/2, for r ≤ 1
        r = min(self.radius, 1)
        return math.comb(self.nodes, 2) * (math.pi * r**2 - 8 * r**3 / 3 + r**4 / 2)

    def _draw_in_batches(self, rng: np.random.Generator) -> np.ndarray:
        """Small graphs may be connected once in 20,000 draws, so thousands are tried at a time."""
        batch = POINTS_PER_BATCH // self.nodes
        draws = distances = 0
        while distances < MAX_DISTANCES:
            x, y = rng.random((2, batch, self.nodes))
            connected, work = _connected_draws(x, y, self.radius)
            if len(connected):
                return np.column_stack([x[connected[0]], y[connected[0]]])
            draws += batch
            distances += work
        raise never_connected("radius", self.nodes, draws)

    def _draw_one_by_one(self, rng: np.random.Generator) -> np.ndarray:
        draws = int(REDRAW_WORK / (WORK_PER_DRAW + 6 * self.nodes + self._expected_links()))
        for _ in range(draws):
            points = rng.random((self.nodes, 2))
            if is_connected(self.nodes, links_within(points, self.radius)):
                return points
        raise never_connected("radius", self.nodes, draws)


def links_within(points: np.ndarray, radius: float) -> np.ndarray:
    """The pairs i < j of an (n, 2) array of points that are at most `radius` apart."""
    if len(points) > FEW_NODES:
        return scipy.spatial.KDTree(points).query_pairs(radius, output_type="ndarray")
    x, y = points.T
    return np.argwhere(np.triu(_within(x[:, None] - x, y[:, None] - y, radius), k=1))


def _within(dx: np.ndarray, dy: np.ndarray, radius: float) -> np.ndarray:
    return dx * dx + dy * dy <= radius * radius


def _connected_draws(x: np.ndarray, y: np.ndarray, radius: float) -> tuple[np.ndarray, int]:
    """The rows whose points are connected, and how many distances it took to find out.

    A search spreads from point 0 in all rows at once, one point a step. A row drops out when it has no
    reached point left to visit, which most do at once.
    """
    rows = np.arange(len(x))
    reached = np.zeros(x.shape, bool)
    reached[:, 0] = True
    visited = np.zeros(x.shape, bool)
    work = 0
    for _ in range(x.shape[1]):
        waiting = reached & ~visited
        alive = waiting.any(axis=1)
        rows, x, y = rows[alive], x[alive], y[alive]
        reached, visited, waiting = reached[alive], visited[alive], waiting[alive]
        if len(rows) == 0:
            break
        point = np.arange(len(rows)), waiting.argmax(axis=1)
        visited[point] = True
        reached |= _within(x - x[point][:, None], y - y[point][:, None], radius)
        work += x.size + ROW_OVERHEAD * len(rows) + STEP_OVERHEAD
    return rows, work
