"""Graphs with no randomness in which every node is like every other."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.errors import SettingError
from dflnet.topology._generate import Count, NodeCount, check_below_nodes, check_links, circulant, from_links
from dflnet.topology.base import Topology


class Complete(Topology):
    """Every node is linked to every other."""

    kind: ClassVar[str] = "complete"

    nodes: NodeCount = Field(25, description="the number of nodes")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_links(math.comb(self.nodes, 2), "nodes")
        return nx.complete_graph(self.nodes)


class Ring(Topology):
    """Each node is linked to the next, and the last to the first."""

    kind: ClassVar[str] = "ring"

    nodes: NodeCount = Field(25, description="the number of nodes")
    directed: bool = Field(False, description="each node sends only to the next")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        return from_links(self.nodes, circulant(self.nodes, 1), self.directed)


class RingLattice(Topology):
    """A ring in which each node is linked to its nearest few on both sides."""

    kind: ClassVar[str] = "ring_lattice"

    nodes: NodeCount = Field(25, description="the number of nodes")
    degree: Count = Field(4, description="neighbours of each node; even, half on each side")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_lattice(self.nodes, self.degree)
        return from_links(self.nodes, circulant(self.nodes, self.degree // 2))


class Torus(Topology):
    """A grid that wraps around at its edges, numbered row by row."""

    kind: ClassVar[str] = "torus"

    nodes: NodeCount = Field(25, description="the number of nodes")
    rows: Count | None = Field(None, description="must divide nodes; by default, the squarest grid")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        rows = self.rows or self._squarest_rows()
        if self.nodes % rows:
            raise SettingError("rows", f"{self.nodes} nodes do not fill {rows} rows. Use a divisor of nodes.")
        grid = np.arange(self.nodes).reshape(rows, -1)
        steps = [np.column_stack([grid.ravel(), np.roll(grid, -1, axis).ravel()]) for axis in (0, 1)]
        return from_links(self.nodes, np.concatenate(steps))

    def _squarest_rows(self) -> int:
        rows = max(rows for rows in range(1, math.isqrt(self.nodes) + 1) if self.nodes % rows == 0)
        if rows == 1:
            raise SettingError(
                "nodes", f"{self.nodes} nodes fill no grid. Use a product, such as 25 = 5 × 5."
            )
        return rows


def check_lattice(nodes: int, degree: int) -> None:
    if degree % 2:
        raise SettingError(
            "degree", f"{degree} neighbours do not split between two sides. Use an even number."
        )
    check_below_nodes("degree", degree, nodes)
    check_links(nodes * degree / 2, "degree")
