"""The `dynamics` section of a config."""

from __future__ import annotations

from pydantic import Field

from dflnet.deferred import nx
from dflnet.dynamics.state import Schedule
from dflnet.kinds import NodeId, Seed, Settings


class Dynamics(Settings):
    seed: Seed | None = Field(None, description="pins the failures, whatever the run's seed")

    def check_rounds(self, rounds: int) -> None:
        """Refuse a change that a run of this length never reaches."""
        raise NotImplementedError

    def schedule(self, graph: nx.Graph, ids: list[NodeId], rounds: int, seed: int) -> Schedule:
        """Every change of the run. `graph` has nodes 0 to n − 1, which users know as `ids`."""
        raise NotImplementedError
