"""Eigenvector centrality on any graph: trees, bipartite, split and acyclic ones too."""

from __future__ import annotations

import numpy as np

from dflnet.deferred import scipy
from dflnet.placement.base import Placement, Site, per_site
from dflnet.placement.structure import adjacency
from dflnet.placement.ties import TOLERANCE, highest

_SETTLED = 1e-14


class Eigenvector(Placement):
    """The nodes of highest eigenvector centrality, scored by whom they send to."""

    kind = "eigenvector"

    def choose(self, site: Site, count: int, rng: np.random.Generator) -> list[int]:
        return highest(eigenvector_centrality(site), count)


@per_site
def eigenvector_centrality(site: Site) -> np.ndarray:
    """A non-negative x with A x = λ x for the largest λ, scaled to a maximum of 1. Zero if A is."""
    arcs = adjacency(site)
    _, labels = scipy.sparse.csgraph.connected_components(arcs, connection="strong")
    radius, centrality = np.zeros(len(labels)), np.zeros(len(labels))
    for label in np.flatnonzero(np.bincount(labels) > 1):
        part = np.flatnonzero(labels == label)
        radius[part], vector = _perron(arcs[part][:, part])
        # The projection of all ones, so that parts which tie on λ count alike.
        centrality[part] = vector * vector.sum() / (vector @ vector)
    largest = radius.max()
    if largest == 0:  # No cycle: any vector on the nodes that nobody sends to will do.
        centrality = arcs.sum(axis=1) * (arcs.sum(axis=0) == 0)
        return centrality / max(centrality.max(), 1)

    # x lives on the parts that attain λ and lie below no other such part, and on the nodes that reach them.
    leading = radius >= largest * (1 - TOLERANCE)
    senders, receivers = arcs.nonzero()
    leading &= ~_reached(arcs, receivers[leading[senders] & (labels[senders] != labels[receivers])])
    centrality[~leading] = 0
    above = np.flatnonzero(_reached(arcs.T, np.flatnonzero(leading)) & ~leading)
    if len(above):
        centrality[above] = _resolvent(arcs[above][:, above], largest).solve(arcs[above] @ centrality)
    centrality = np.nan_to_num(centrality)
    return centrality / centrality.max()


def _perron(arcs: scipy.sparse.csr_array) -> tuple[float, np.ndarray]:
    """The principal eigenvalue and eigenvector of a strongly connected graph."""
    vector = np.ones(arcs.shape[0])
    # Powers of A + I, since those of A swing for ever on a bipartite graph.
    for _ in range(200 + 2 * len(vector)):
        vector, change = _rescaled(arcs @ vector + vector, vector)
        if change < _SETTLED:
            break
    # Long, thin graphs need millions of powers, but factorise cheaply: inverse iteration finishes them.
    # max(A x / x) is never below λ, so the shift cannot lock on to another eigenvalue.
    for _ in range(100):
        if change < _SETTLED:
            break
        sound = vector > 1e-250
        resolvent = _resolvent(arcs, ((arcs @ vector)[sound] / vector[sound]).max() * (1 + 1e-6))
        for _ in range(20):
            vector, change = _rescaled(resolvent.solve(vector), vector)
    return (arcs @ vector).sum() / vector.sum(), vector


def _rescaled(vector: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, float]:
    vector = vector / vector.max()
    return vector, np.abs(vector - before).max()


def _resolvent(arcs: scipy.sparse.csr_array, shift: float) -> scipy.sparse.linalg.SuperLU:
    """Solves (shift·I − A) x = b, for a shift above λ. Such a matrix needs no pivoting."""
    matrix = shift * scipy.sparse.eye_array(arcs.shape[0]) - arcs
    return scipy.sparse.linalg.splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)


def _reached(arcs: scipy.sparse.sparray, starts: np.ndarray) -> np.ndarray:
    if len(starts) == 0:
        return np.zeros(arcs.shape[0], dtype=bool)
    return np.isfinite(scipy.sparse.csgraph.dijkstra(arcs, indices=np.unique(starts), min_only=True))
