"""Barabási and Albert's scale-free graph."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.topology._generate import Count, NodeCount, check_below_nodes, check_links, from_links
from dflnet.topology.base import Topology


class PreferentialAttachment(Topology):
    """Scale-free (Barabási–Albert): each new node links to earlier ones in proportion to their degree."""

    kind: ClassVar[str] = "preferential_attachment"

    nodes: NodeCount = Field(50, description="the number of nodes")
    links: Count = Field(2, description="links that each new node makes; 1 gives a tree")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_below_nodes("links", self.links, self.nodes)
        check_links(self.links * (self.nodes - self.links), "links")
        grown = nx.barabasi_albert_graph(self.nodes, self.links, seed=int(rng.integers(2**63)))
        return from_links(self.nodes, grown.edges)
