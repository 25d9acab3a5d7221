"""Links drawn independently."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.kinds import Probability
from dflnet.topology._generate import NodeCount, check_links, one_way, random_pairs, redraw
from dflnet.topology.base import Topology


class ErdosRenyi(Topology):
    """Each possible link exists with probability p; redrawn until strongly connected."""

    kind: ClassVar[str] = "erdos_renyi"

    nodes: NodeCount = Field(25, description="the number of nodes")
    p: Probability = Field(0.3, description="the probability of each link")
    directed: bool = Field(True, description="draw the two directions separately")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        arcs = self.p * self.nodes * (self.nodes - 1)
        check_links(arcs if self.directed else arcs / 2, "p")

        def draw() -> np.ndarray:
            pairs = random_pairs(rng, range(self.nodes), range(self.nodes), self.p)
            return pairs if self.directed else one_way(pairs)

        return redraw(draw, self.nodes, cost=arcs, blame="p", directed=self.directed)
