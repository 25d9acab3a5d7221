"""The weights with which nodes average. Graphs here have the nodes 0 to n − 1 and no self-loops."""

from __future__ import annotations

from itertools import chain

import numpy as np

from dflnet.deferred import nx, scipy
from dflnet.errors import InputError


def metropolis(graph: nx.Graph) -> scipy.sparse.csr_array:
    """Symmetric, doubly stochastic weights: W[i, j] = 1 / (1 + max(deg i, deg j)) on each link."""
    if graph.is_directed():
        raise InputError(
            "Metropolis weights need an undirected graph, and this one is directed. "
            "Make it undirected, or use uniform weights, as the sab protocol does."
        )
    receivers, senders, degree = _arcs(graph)
    weights = 1 / (1 + np.maximum(degree[receivers], degree[senders]))
    own = 1 - np.bincount(receivers, weights, minlength=len(graph))
    return _matrix(receivers, senders, weights, own)


def uniform(graph: nx.Graph) -> scipy.sparse.csr_array:
    """S-AB's row weights: W[i, j] = 1 / (1 + in-degree of i), for i itself and each j that sends to it."""
    receivers, senders, in_degree = _arcs(graph)
    share = 1 / (1 + in_degree)
    return _matrix(receivers, senders, share[receivers], share)


MIXINGS = {"metropolis": metropolis, "uniform": uniform}


def mixing_matrix(graph: nx.Graph, mixing: str) -> scipy.sparse.csr_array:
    """Row-stochastic; W[i, j] is the weight that i gives to what j sends. `metropolis` or `uniform`."""
    if mixing not in MIXINGS:
        raise InputError(f'unknown mixing "{mixing}". Use {" or ".join(MIXINGS)}.')
    return MIXINGS[mixing](graph)


def _arcs(graph: nx.Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Receivers, senders and in-degrees. Sorted, so that no sum depends on the order links were added in."""
    heard = graph.predecessors if graph.is_directed() else graph.neighbors
    senders = [sorted(heard(node)) for node in range(len(graph))]
    in_degree = np.fromiter(map(len, senders), np.int64)
    receivers = np.repeat(np.arange(len(graph)), in_degree)
    return receivers, np.fromiter(chain.from_iterable(senders), np.int64), in_degree


def _matrix(
    receivers: np.ndarray, senders: np.ndarray, weights: np.ndarray, own: np.ndarray
) -> scipy.sparse.csr_array:
    nodes = np.arange(len(own))
    cells = np.concatenate([receivers, nodes]), np.concatenate([senders, nodes])
    return scipy.sparse.csr_array((np.concatenate([weights, own]), cells), shape=(len(own), len(own)))
