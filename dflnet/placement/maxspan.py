"""The MaxSpAN paper's two strategies: Algorithms 1 and 2."""

from __future__ import annotations

import heapq
import math
from functools import cache

import numpy as np
from pydantic import Field

from dflnet.deferred import scipy
from dflnet.placement.base import Placement, Site
from dflnet.placement.eigenvector import eigenvector_centrality
from dflnet.placement.structure import adjacency, breadth_first, clustering, degrees
from dflnet.placement.ties import TOLERANCE, first_best


class Maxspan(Placement):
    """Spreads the adversaries so that their breadth-first regions overlap least."""

    kind = "maxspan"

    def choose(self, site: Site, count: int, rng: np.random.Generator) -> list[int]:
        return _spread(adjacency(site.graph), count, rng)


class HoppingMaxspan(Placement):
    """Starts from `maxspan`, then lets each adversary hop towards more central nodes."""

    kind = "hopping_maxspan"

    alpha: list[float] = Field(
        [100, -0.1, 0], min_length=3, max_length=3, description="α₀, α₁ and α₂ of the hop probability"
    )
    decay: float = Field(4, ge=0.001, description="λ: how fast the hop probability falls with each hop")

    def choose(self, site: Site, count: int, rng: np.random.Generator) -> list[int]:
        arcs = adjacency(site.graph)
        chosen = _spread(arcs, count, rng)
        centrality, eagerness = eigenvector_centrality(arcs), self.first_hop_probability(arcs)
        fading = math.exp(-self.decay / math.log(len(site.graph)))
        for adversary in range(count):
            hops = 0
            # p = exp(−λ t / ln n) · (the probability of a first hop from the node now stood on)
            while rng.random() < eagerness[chosen[adversary]] * fading**hops:
                free = np.setdiff1d(list(site.graph[chosen[adversary]]), chosen)
                if len(free) == 0:
                    break
                chosen[adversary] = int(free[first_best(centrality[free], TOLERANCE)])
                hops += 1
        return chosen

    def first_hop_probability(self, arcs: scipy.sparse.csr_array) -> np.ndarray:
        # 1 / (1 + exp(α₀ (c + α₁)(v + α₂))), with c the clustering and v the degree variance, both scaled
        coefficient, degree = clustering(arcs), degrees(arcs)
        c, v = _scaled(coefficient, coefficient), _scaled(degree.var(), degree)
        return np.exp(-np.logaddexp(0, self.alpha[0] * (c + self.alpha[1]) * (v + self.alpha[2])))


def _scaled(value: np.ndarray, among: np.ndarray) -> np.ndarray:
    return (value - among.min()) / np.ptp(among) if np.ptp(among) else np.zeros_like(value)


def _spread(arcs: scipy.sparse.csr_array, count: int, rng: np.random.Generator) -> list[int]:
    size = arcs.shape[0]

    @cache
    def region(node: int) -> int:
        """The first ⌊n/m⌋ nodes that `node` reaches, as a set of bits."""
        inside = np.zeros(size, dtype=bool)
        inside[breadth_first(arcs, node)[: size // count]] = True
        return int.from_bytes(np.packbits(inside).tobytes())

    chosen = [int(rng.integers(size))]
    covered = region(chosen[0])
    # An overlap never shrinks, so a node needs another look only when its last one is the least.
    queue = [(0, node) for node in range(size) if node != chosen[0]]
    while len(chosen) < count:
        known, node = heapq.heappop(queue)
        overlap = (region(node) & covered).bit_count()
        if overlap > known:
            heapq.heappush(queue, (overlap, node))
        else:
            chosen.append(node)
            covered |= region(node)
    return chosen
