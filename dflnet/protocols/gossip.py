"""Decentralized SGD, as in the BPI paper."""

from __future__ import annotations

from dflnet.deferred import nx
from dflnet.errors import InputError
from dflnet.protocols.base import Exchanges, Protocol
from dflnet.protocols.participant import Participant


class Gossip(Protocol):
    """Train locally, then average with the neighbours by Metropolis weights."""

    kind = "gossip"

    def round(self, node: Participant) -> Exchanges:
        """x_i ← Σ_j W_ij x_j, after the local steps."""
        node.train()
        inbox = yield {"model": node.weights}
        node.weights = node.combine(inbox)["model"]

    def check(self, graph: nx.Graph) -> None:
        if graph.is_directed():
            raise InputError(
                "gossip needs links that work both ways, and this graph is directed or loses single arcs. "
                "Use sab, or an undirected graph."
            )
