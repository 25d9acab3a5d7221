"""The weights with which nodes average."""

from __future__ import annotations

from dflnet.deferred import nx, scipy


def mixing_matrix(graph: nx.Graph, mixing: str) -> scipy.sparse.csr_array:
    """Row-stochastic; W[i, j] is the weight that i gives to what j sends. `metropolis` or `uniform`."""
    raise NotImplementedError
