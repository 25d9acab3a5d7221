"""Cliques joined in fixed patterns. Each clique is a run of consecutive nodes."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import chain, combinations, cycle, pairwise
from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.errors import SettingError
from dflnet.topology._generate import Count, NodeCount, check_links, circulant, from_links, split
from dflnet.topology.base import Topology


class Dumbbell(Topology):
    """Two cliques joined by a single link or path."""

    kind: ClassVar[str] = "dumbbell"

    nodes: NodeCount = Field(20, description="the number of nodes, those of the bridge included")
    bridge: int = Field(0, ge=0, description="nodes on the path between the cliques")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        if self.nodes < self.bridge + 2:
            raise SettingError(
                "nodes", f"two cliques and the bridge need {self.bridge + 2} or more. Raise it."
            )
        left = range((self.nodes - self.bridge + 1) // 2)
        right = range(left.stop + self.bridge, self.nodes)
        return _joined(self.nodes, [list(left), list(right)], pairwise(range(left[-1], right[0] + 1)))


class TwoWorlds(Topology):
    """Two equal cliques; node i of the first is linked to nodes i, i + 1, … of the second."""

    kind: ClassVar[str] = "two_worlds"

    nodes: NodeCount = Field(26, description="the number of nodes; even")
    links: Count = Field(8, description="links from each node to the other world")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        size, odd = divmod(self.nodes, 2)
        if odd:
            raise SettingError("nodes", f"{self.nodes} nodes make no two equal worlds. Use an even number.")
        if self.links > size:
            raise SettingError("links", f"the other world has only {size} nodes. Lower it, or raise nodes.")
        check_links(size * (size - 1 + self.links), "nodes")
        across = ((i, size + (i + step) % size) for i in range(size) for step in range(self.links))
        return _joined(self.nodes, split(self.nodes, 2, "nodes"), across)


class RingOfCliques(Topology):
    """Cliques in a circle, each joined to the next by one link."""

    kind: ClassVar[str] = "ring_of_cliques"

    nodes: NodeCount = Field(50, description="the number of nodes, shared evenly among the cliques")
    cliques: Count = Field(10, description="the number of cliques")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        groups = split(self.nodes, self.cliques, "cliques")
        # From each clique's second node to the next one's first, as in NetworkX's ring_of_cliques.
        between = ((group[1 % len(group)], after[0]) for group, after in pairwise([*groups, groups[0]]))
        return _joined(self.nodes, groups, between)


class Dragonfly(Topology):
    """Cliques in a circle, each joined by one link to the nearest few on both sides."""

    kind: ClassVar[str] = "dragonfly"

    nodes: NodeCount = Field(50, description="the number of nodes, shared evenly among the cliques")
    cliques: Count = Field(10, description="the number of cliques")
    reach: Count = Field(2, description="cliques linked to on each side")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        groups = split(self.nodes, self.cliques, "cliques")
        reach = min(self.reach, self.cliques // 2)
        check_links(self.cliques * reach, "reach")
        pairs = sorted({(min(pair), max(pair)) for pair in circulant(self.cliques, reach).tolist()})
        ends = [cycle(group) for group in groups]  # a clique's nodes take its outside links in turn
        return _joined(self.nodes, groups, ((next(ends[a]), next(ends[b])) for a, b in pairs))


def _joined(nodes: int, cliques: list[list[int]], between: Iterable[tuple[int, int]]) -> nx.Graph:
    check_links(sum(math.comb(len(clique), 2) for clique in cliques), "nodes")
    return from_links(nodes, chain(*(combinations(clique, 2) for clique in cliques), between))
