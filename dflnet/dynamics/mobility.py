"""Nodes that move in the unit square of a geometric graph."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.dynamics.cause import LinkCodes
from dflnet.errors import InputError
from dflnet.kinds import Settings
from dflnet.streams import stream
from dflnet.topology.geometric import links_within


class Mobility(Settings):
    """Nodes wander, and are linked while they are within the graph's radius."""

    speed: float = Field(
        0.01, gt=0, le=1, description="the distance moved each round; the square's side is 1"
    )
    turn: float = Field(
        0.3, ge=0, le=10, description="the standard deviation of each round's turn, in radians"
    )
    from_round: int = Field(1, ge=1, description="the first round before which nodes move")

    def positions(self, start: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        """Where the nodes are in rounds 1, 2, ...

        A random direction with bounces keeps them spread evenly; random waypoints would crowd the middle.
        """
        heading = stream(seed, "mobility/heading").uniform(0, 2 * np.pi, len(start))
        unfolded = start
        for round in count(1):
            if round >= self.from_round:
                heading = heading + stream(seed, "mobility/turn", round).normal(0, self.turn, len(start))
                unfolded = unfolded + self.speed * np.column_stack([np.cos(heading), np.sin(heading)])
            # Folding the plane onto the square turns a straight path into one that bounces off the walls.
            yield np.abs(unfolded - 2 * np.round(unfolded / 2))

    def links(self, graph: nx.Graph, codes: LinkCodes, seed: int) -> Iterator[np.ndarray]:
        """The links that exist in rounds 1, 2, ..."""

        def in_range(points: np.ndarray) -> np.ndarray:
            return codes.encode(links_within(points, graph.graph["radius"]), symmetric=True)

        start = np.array([(data.get("x"), data.get("y")) for _, data in graph.nodes(data=True)])
        if not (
            isinstance(graph.graph.get("radius"), int | float)
            and not graph.is_directed()
            and start.dtype.kind in "if"
            and ((start >= 0) & (start <= 1)).all()
            and np.array_equal(in_range(start), codes.of_graph(graph))
        ):
            raise InputError(
                "nodes can move only in a geometric graph: undirected, with each node's x and y from 0 to 1, "
                "and a link wherever two are within its radius. Use `topology: {kind: geometric}`."
            )
        return map(in_range, self.positions(start, seed))
