"""Betweenness centrality: Brandes's algorithm, from many sources at once."""

from __future__ import annotations

import numpy as np

from dflnet.deferred import scipy
from dflnet.placement.base import Placement, Site
from dflnet.placement.structure import adjacency
from dflnet.placement.ties import highest

_ARCS_AT_ONCE = 3_000_000


class Betweenness(Placement):
    """The nodes that lie on the most shortest paths."""

    kind = "betweenness"

    def choose(self, site: Site, count: int, rng: np.random.Generator) -> list[int]:
        return highest(betweenness(site), count)


def betweenness(site: Site) -> np.ndarray:
    """For each node, its share of the shortest paths from s to t, summed over ordered pairs of others."""
    arcs = adjacency(site)
    size = arcs.shape[0]
    width = max(1, _ARCS_AT_ONCE // (arcs.nnz + size))
    total = np.zeros(size)
    for start in range(0, size, width):
        total += _dependencies(arcs, np.arange(start, min(start + width, size)))
    return total


def _dependencies(arcs: scipy.sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """The searches advance together, a level at a time. A cell is one node in one source's search."""
    size, degree = arcs.shape[0], np.diff(arcs.indptr)
    step = arcs.indices - np.repeat(np.arange(size), degree)
    cells = np.arange(len(sources)) * size + sources
    paths: np.ndarray = np.ones(len(sources))
    unseen, slot = np.ones(len(sources) * size, dtype=bool), np.empty(len(sources) * size, dtype=np.intp)
    levels, left = [], len(unseen)
    while len(cells):
        unseen[cells] = False
        nodes = cells % size
        left -= len(cells)
        fan = degree[nodes] * (left > 0)  # A dense graph's last level has most arcs, and all lead back.
        parent = np.repeat(np.arange(len(cells)), fan)
        first_arc = arcs.indptr[nodes] - (np.cumsum(fan) - fan)
        reached = cells[parent] + step[first_arc[parent] + np.arange(len(parent))]
        onward = np.flatnonzero(unseen[reached])
        parent, reached = parent[onward], reached[onward]

        # Of several arcs into one cell a single one keeps its slot, which finds the cells without a sort.
        slot[reached] = np.arange(len(reached))
        cells = reached[slot[reached] == np.arange(len(reached))]
        slot[cells] = np.arange(len(cells))
        child, inflow = slot[reached], paths[parent]
        paths = np.bincount(child, inflow)
        levels.append((nodes, parent, child, inflow / paths[child]))
        if paths.max(initial=0) > 1e100:  # Only ratios within one search matter.
            paths = paths / np.bincount(cells // size, paths)[cells // size]

    # δ(v) = Σ over v's children w of σ(v)/σ(w) · (1 + δ(w))
    total = np.zeros(size)
    dependency: np.ndarray = np.zeros(0)
    for nodes, parent, child, share in reversed(levels[1:]):
        dependency = np.bincount(parent, share * (1 + dependency[child]), minlength=len(nodes))
        np.add.at(total, nodes, dependency)
    return total
