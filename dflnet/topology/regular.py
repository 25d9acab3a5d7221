"""Random graphs in which all nodes have the same degree."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.errors import SettingError
from dflnet.topology._generate import (
    WORK_IN_PYTHON,
    Count,
    NodeCount,
    check_below_nodes,
    check_links,
    circulant,
    redraw,
)
from dflnet.topology.base import Topology


class Regular(Topology):
    """A random graph in which every node has the same degree; redrawn until connected."""

    kind: ClassVar[str] = "regular"

    nodes: NodeCount = Field(25, description="the number of nodes")
    degree: Count = Field(4, description="neighbours of each node")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_below_nodes("degree", self.degree, self.nodes)
        links, odd = divmod(self.nodes * self.degree, 2)
        if odd:
            raise SettingError(
                "degree", f"{self.nodes} nodes of degree {self.degree} leave one end free. Make either even."
            )
        check_links(links, "degree")
        return redraw(lambda: self._draw(rng), self.nodes, cost=WORK_IN_PYTHON * links, blame="degree")

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        if self.degree == 2:  # connected only as a single cycle, which chance seldom finds
            return rng.permutation(self.nodes)[circulant(self.nodes, 1)]
        # Pairing ends at random gets stuck on a dense graph, so draw its sparse complement.
        sparse_degree = min(self.degree, self.nodes - 1 - self.degree)
        graph = nx.random_regular_graph(sparse_degree, self.nodes, seed=int(rng.integers(2**63)))
        return np.array(list((graph if sparse_degree == self.degree else nx.complement(graph)).edges))
