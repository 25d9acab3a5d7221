"""The `links` section of a config: link conditions on an emulated clock."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from dflnet.deferred import nx
from dflnet.kinds import NodeId, Settings


@dataclass(frozen=True)
class Passage:
    fate: Literal["delivered", "lost", "late"]
    seconds: float
    """When, from the start of the exchange, the receiver stops waiting for this message."""


class LinkModel:
    """Plain, picklable data that every node gets."""

    def ready(self, node: int, exchange: int) -> float:
        """When, from the start of the exchange, this node has finished computing (capped by the deadline)."""
        raise NotImplementedError

    def passage(self, sender: int, receiver: int, round: int, exchange: int, size: int) -> Passage:
        """What becomes of one message of `size` bytes. A pure function of the seed and its arguments."""
        raise NotImplementedError


class Links(Settings):
    def resolve(self, graph: nx.Graph, ids: list[NodeId], seed: int) -> LinkModel:
        raise NotImplementedError
