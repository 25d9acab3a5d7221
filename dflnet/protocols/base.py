"""What every protocol offers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from dflnet.deferred import nx, scipy, torch
from dflnet.kinds import Kind
from dflnet.topology.mixing import mixing_matrix

if TYPE_CHECKING:
    from dflnet.protocols.inbox import Inbox
    from dflnet.protocols.participant import Participant

Payload: TypeAlias = dict[str, "torch.Tensor"]
Exchanges: TypeAlias = Generator[Payload, "Inbox", None]


class Protocol(Kind):
    """What a node sends in a round, and what it does with what came."""

    family: ClassVar[str] = "protocol"
    default_kind: ClassVar[str] = "sab"

    mixing: ClassVar[str] = "metropolis"
    """The averaging weights on an undirected graph: `metropolis` or `uniform`."""
    renormalizes: ClassVar[bool] = False
    """Whether a missing message's weight is spread over the rest. If not, it stays with the node itself."""
    shuns_accomplices: ClassVar[bool] = True
    """Whether an adversary ignores other adversaries."""
    tracks_gradients: ClassVar[bool] = False

    @abstractmethod
    def round(self, node: Participant) -> Exchanges:
        """One round on one node. Each `inbox = yield payload` is an exchange with the neighbours.

        Every node must make the same number of exchanges in a round.
        """

    def check(self, graph: nx.Graph) -> None:
        """Raise `InputError` if the protocol cannot run on this graph, or on what failures leave of it."""

    def overlay(self, graph: nx.Graph) -> nx.Graph:
        """The links that the protocol uses, given the topology's."""
        return graph

    def mixing_for(self, graph: nx.Graph) -> str:
        return "uniform" if graph.is_directed() else self.mixing

    def weights(self, graph: nx.Graph, shard_sizes: list[int]) -> scipy.sparse.csr_array:
        """W[i, j] is the weight that node i gives to node j's model. Failed nodes have no links here."""
        return mixing_matrix(graph, self.mixing_for(graph))
