"""What every topology offers."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.kinds import Kind, Seed


class Topology(Kind):
    """A communication graph. An arc i→j means that i sends to j."""

    family: ClassVar[str] = "topology"
    default_kind: ClassVar[str] = "geometric"

    seed: Seed | None = Field(None, description="pins the graph, whatever the run's seed")

    @abstractmethod
    def build(self, rng: np.random.Generator) -> nx.Graph:
        """The graph, directed only if it has to be. Its node order is the run's node order.

        Nodes are the ids that users see. A node may have `x` and `y` attributes, and the graph a list of
        `notes` for the user.
        """
