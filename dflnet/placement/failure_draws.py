"""Imagined failures, for a strategy that plans for them. They have nothing to do with the run's own."""

from __future__ import annotations

import numpy as np

from dflnet.placement.absorption import Walk
from dflnet.placement.base import Site
from dflnet.placement.structure import adjacency
from dflnet.topology.mixing import mixing_matrix


def failing_walk(
    site: Site, horizon: int, probabilities: tuple[float, float], draws: int, rng: np.random.Generator
) -> Walk:
    """The weights that survive in each of `draws` draws, in which (a node, a link) fails as given."""
    links = np.column_stack(adjacency(site).nonzero())
    if not site.graph.is_directed():
        links = links[links[:, 0] < links[:, 1]]
    alive = survivors(len(site.graph), probabilities[0], draws, rng)
    working = survivors(len(links), probabilities[1], draws, rng)
    matrices = []
    for nodes, kept in zip(alive, working, strict=True):
        graph = type(site.graph)()
        graph.add_nodes_from(site.graph)
        graph.add_edges_from(links[kept & nodes[links].all(axis=1)].tolist())
        matrices.append(mixing_matrix(graph, site.mixing))
    return Walk(matrices, alive, horizon)


def survivors(parts: int, failure: float, draws: int, rng: np.random.Generator) -> np.ndarray:
    """Whether each part survives in each draw.

    Parts are independent, but each fails in its fair share of the draws. With plain sampling the search
    would favour whichever nodes happened to be lucky.
    """
    turns = rng.permuted(np.repeat(np.arange(draws, dtype=np.int16)[:, None], parts, axis=1), axis=0)
    return turns >= failure * draws - rng.random(parts)
