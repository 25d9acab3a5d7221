"""What every placement strategy is given, and what it answers."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.kinds import Kind, NodeId, Seed


@dataclass(frozen=True)
class Site:
    """The network as the attacker sees it, before any failure."""

    graph: nx.Graph
    """Its nodes are 0 to n − 1, in order."""
    ids: list[NodeId]
    """What users call each node."""
    mixing: str
    """`metropolis` or `uniform`: the weights with which nodes average."""
    horizon: int
    """The number of attacked rounds."""


class Placement(Kind):
    """A strategy that chooses which nodes the attacker compromises."""

    family: ClassVar[str] = "placement"
    default_kind: ClassVar[str] = "random"

    seed: Seed | None = Field(None, description="pins the choice, whatever the run's seed")

    @property
    def own_count(self) -> int | None:
        """How many nodes the settings themselves name, if they do."""
        return None

    @abstractmethod
    def choose(self, site: Site, count: int, rng: np.random.Generator) -> list[int]:
        """`count` distinct nodes of `site.graph`."""
