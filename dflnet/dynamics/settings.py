"""The `dynamics` section of a config."""

from __future__ import annotations

from pydantic import Field

from dflnet.deferred import nx
from dflnet.dynamics.presets import PRESETS, Preset
from dflnet.dynamics.state import Change, Schedule
from dflnet.errors import SettingError
from dflnet.kinds import NodeId, Probability, Seed, Settings
from dflnet.streams import stream


class Dynamics(Settings):
    """How the network changes during the run."""

    alternatives = ((("preset",), ("node_failure", "link_failure")),)

    preset: Preset | None = None
    node_failure: Probability | None = None
    link_failure: Probability | None = None
    at_round: int = Field(10, ge=1)
    seed: Seed | None = Field(None, description="pins the failures, whatever the run's seed")

    @property
    def one_way(self) -> bool:
        """Whether an undirected graph can become directed."""
        return False

    @property
    def probabilities(self) -> tuple[float, float]:
        """That a node fails at `at_round`, and that a link does."""
        return PRESETS[self.preset] if self.preset else (self.node_failure or 0, self.link_failure or 0)

    def check_rounds(self, rounds: int) -> None:
        """Refuse a change that a run of this length never reaches."""
        if any(self.probabilities) and self.at_round > rounds:
            raise SettingError("at_round", f"the run ends at round {rounds}. Lower it, or raise rounds.")

    def schedule(self, graph: nx.Graph, ids: list[NodeId], rounds: int, seed: int) -> Schedule:
        """Every change of the run. `graph` has nodes 0 to n − 1, which users know as `ids`."""
        seed = seed if self.seed is None else self.seed
        node, link = self.probabilities
        links = sorted(graph.edges if graph.is_directed() else (tuple(sorted(e)) for e in graph.edges))
        nodes = (stream(seed, "failure/nodes").random(len(graph)) < node).nonzero()[0].tolist()
        arcs = [links[i] for i in (stream(seed, "failure/links").random(len(links)) < link).nonzero()[0]]
        if not graph.is_directed():
            arcs += [arc[::-1] for arc in arcs]
        if self.at_round > rounds or not (nodes or arcs):
            return {}
        return {self.at_round: Change(nodes_failed=tuple(nodes), arcs_failed=tuple(sorted(arcs)))}
