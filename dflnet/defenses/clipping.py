"""Rules that limit how far each neighbour can pull a node."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dflnet.defenses._tolerance import (
    ROUNDING,
    Tolerance,
    hearing_fewer_than,
    in_degrees,
    tolerated,
)
from dflnet.defenses.base import View
from dflnet.defenses.robust import Robust
from dflnet.deferred import nx, scipy, torch
from dflnet.streams import stream

_DENSE_NODES = 500


class ClippedGossip(Robust):
    """Gossip in which each neighbour's pull is clipped to a radius."""

    kind = "clipped_gossip"
    alternatives = ((("tolerance",), ("radius",)),)

    tolerance: Tolerance = 0.4
    radius: float | None = Field(None, gt=0, description="a fixed radius; by default it adapts")

    def aggregate(self, view: View) -> torch.Tensor:
        distances = view.distances()
        return _pulled(view, view.weights, distances, self.radius or self._adapted(view, distances))

    def _adapted(self, view: View, distances: Sequence[float]) -> float:
        """Drop the farthest neighbours up to the weight δ = tolerance·ΣW; then τ² = Σ_rest W_ij ‖z_j‖² / δ."""
        delta = self.tolerance * sum(view.weights)
        passed = squares = 0.0
        for distance, weight in sorted(zip(distances, view.weights, strict=True), reverse=True):
            passed += weight
            if passed > delta * (1 + ROUNDING):
                squares += weight * distance * distance
        return math.sqrt(squares / delta) if delta else 0

    def unprotected(self, graph: nx.Graph) -> int:
        return 0 if self.radius else hearing_fewer_than(graph, math.ceil((1 - ROUNDING) / self.tolerance))


class Pulls(NamedTuple):
    tolerated: int
    weights: dict[int, float]
    """By in-neighbour: the link's weight times the step."""


class CsPlus(Robust):
    """Gossip in which twice the tolerated number of neighbours are clipped."""

    kind = "cs_plus"

    tolerance: Tolerance = 0.4

    def aggregate(self, view: View) -> torch.Tensor:
        """τ is the (2f + 1)-th largest distance, or 0 if fewer messages came."""
        f, weights = view.briefing.particulars
        distances = view.distances()
        radius = max(sorted(distances, reverse=True)[2 * f :], default=0)
        return _pulled(view, [weights[sender] for sender in view.senders], distances, radius)

    def particulars(self, graph: nx.Graph, survey: Any) -> Mapping[int, Pulls]:
        """W_ij = 1 / (max(d_i, d_j) + 1 + max(f_i, f_j)), times a step of 1 / λ_max of their Laplacian."""
        degree = in_degrees(graph)
        f = {i: tolerated(d, self.tolerance, (d - 1) // 2) for i, d in degree.items()}
        links = nx.empty_graph(len(graph))
        links.add_weighted_edges_from(
            (i, j, 1 / (max(degree[i], degree[j]) + 1 + max(f[i], f[j]))) for i, j in graph.edges
        )
        if not links.edges:
            return {}
        step = 1 / _largest_eigenvalue(nx.laplacian_matrix(links))
        heard = graph.pred if graph.is_directed() else graph.adj
        return {i: Pulls(f[i], {j: step * links[i][j]["weight"] for j in heard[i]}) for i in graph}

    def unprotected(self, graph: nx.Graph) -> int:
        return hearing_fewer_than(graph, 3)


def _pulled(view: View, weights: Sequence[float], distances: Sequence[float], radius: float) -> torch.Tensor:
    """x_i ← x_i + Σ_j W_ij·z_j·min(1, τ / ‖z_j‖), with z_j = x_j − x_i"""
    clipped = [w * radius / d if d > radius else w for w, d in zip(weights, distances, strict=True)]
    return replace(view, weights=clipped).mean()


def _largest_eigenvalue(matrix: scipy.sparse.csr_array) -> float:
    size = matrix.shape[0]
    if size <= _DENSE_NODES:
        found = np.linalg.eigvalsh(matrix.toarray())
    else:
        start = stream(0, "laplacian").standard_normal(size)
        found = scipy.sparse.linalg.eigsh(matrix, 1, which="LA", v0=start, tol=1e-4)[0]
    # The last bits depend on how many threads the linear algebra library has.
    return float(np.float32(found[-1]))
