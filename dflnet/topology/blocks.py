"""Stochastic block models. Each block is a run of consecutive nodes."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.kinds import Probability
from dflnet.topology._generate import (
    Count,
    NodeCount,
    check_below_nodes,
    check_links,
    one_way,
    random_pairs,
    redraw,
    split,
)
from dflnet.topology.base import Topology

PAIRS_AT_ONCE = 1_000_000


class DcSbm(Topology):
    """Communities whose nodes differ in degree (a degree-corrected block model); redrawn until connected."""

    kind: ClassVar[str] = "dc_sbm"

    # Every pair has its own probability, so a draw costs nodes².
    nodes: int = Field(50, ge=1, le=10_000, description="the number of nodes, shared evenly among the blocks")
    blocks: Count = Field(5, description="the number of communities")
    p_within: Probability = Field(0.4, description="link probability of two average nodes of one block")
    p_between: Probability = Field(0.025, description="link probability of two average nodes of two blocks")
    sigma: float = Field(0.6, ge=0, le=10, description="spread of the nodes' log-normal degree factors")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        sizes = [len(group) for group in split(self.nodes, self.blocks, "blocks")]
        inside = sum(math.comb(size, 2) for size in sizes)
        within, between = self.p_within * inside, self.p_between * (math.comb(self.nodes, 2) - inside)
        check_links(within + between, "p_within" if within > between else "p_between")
        block = np.repeat(np.arange(self.blocks), sizes)
        # A node with no link at all is the likelier cause, unless few links cross between blocks.
        few_cross = between < self.blocks * math.log(self.blocks) or self.p_within == 1
        blame = "p_between" if few_cross or inside == 0 else "p_within"
        return redraw(lambda: self._draw(rng, block), self.nodes, cost=self.nodes**2 / 15, blame=blame)

    def _draw(self, rng: np.random.Generator, block: np.ndarray) -> np.ndarray:
        # p_ij = min(1, θ_i θ_j p), with θ log-normal and of mean 1 in each block
        theta = rng.lognormal(0, self.sigma, self.nodes)
        theta /= (np.bincount(block, theta) / np.bincount(block))[block]
        links = []
        step = PAIRS_AT_ONCE // self.nodes
        for start in range(0, self.nodes, step):
            rows, columns = slice(start, start + step), slice(start, None)
            p = np.where(block[rows, None] == block[columns], self.p_within, self.p_between)
            p *= theta[rows, None] * theta[columns]
            links.append(start + np.argwhere(rng.random(p.shape) < p))
        return one_way(np.concatenate(links))


class CorePeriphery(Topology):
    """A dense core and a sparse periphery; redrawn until connected."""

    kind: ClassVar[str] = "core_periphery"

    nodes: NodeCount = Field(50, description="the number of nodes, the core included")
    core: Count = Field(10, description="nodes in the core; they come first")
    p_core: Probability = Field(0.6, description="link probability within the core")
    p_between: Probability = Field(0.15, description="link probability between core and periphery")
    p_periphery: Probability = Field(0.03, description="link probability within the periphery")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        check_below_nodes("core", self.core, self.nodes)
        core, periphery = range(self.core), range(self.core, self.nodes)
        parts = [
            (core, core, self.p_core),
            (core, periphery, self.p_between),
            (periphery, periphery, self.p_periphery),
        ]
        links = {
            "p_core": self.p_core * math.comb(len(core), 2),
            "p_between": self.p_between * len(core) * len(periphery),
            "p_periphery": self.p_periphery * math.comb(len(periphery), 2),
        }
        check_links(sum(links.values()), max(links, key=links.__getitem__))

        def draw() -> np.ndarray:
            return one_way(np.concatenate([random_pairs(rng, *part) for part in parts]))

        return redraw(draw, self.nodes, cost=2 * sum(links.values()), blame="p_between")
