"""Watts and Strogatz's small world."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.kinds import Probability
from dflnet.topology._generate import WORK_IN_PYTHON, Count, NodeCount, redraw
from dflnet.topology.base import Topology
from dflnet.topology.lattices import check_lattice


class SmallWorld(Topology):
    """Watts–Strogatz: a ring lattice with some links moved at random; redrawn until connected."""

    kind: ClassVar[str] = "small_world"

    nodes: NodeCount = Field(25, description="the number of nodes")
    degree: Count = Field(4, description="neighbours of each node in the lattice; even")
    p: Probability = Field(0.1, description="the probability that a link is moved")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_lattice(self.nodes, self.degree)

        def draw() -> np.ndarray:
            graph = nx.watts_strogatz_graph(self.nodes, self.degree, self.p, seed=int(rng.integers(2**63)))
            return np.array(list(graph.edges))

        return redraw(draw, self.nodes, cost=WORK_IN_PYTHON * self.nodes * self.degree, blame="degree")
