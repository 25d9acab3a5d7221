"""Whether every node can hear from every other."""

from __future__ import annotations

from dataclasses import dataclass

from dflnet.deferred import nx


@dataclass(frozen=True)
class Connectivity:
    components: list[list[int]]
    """The parts with no link between them. Each is sorted, and so is the list."""
    strong_components: list[list[int]]
    """The parts within which every node reaches every other along the arcs, ordered likewise."""

    @property
    def strongly_connected(self) -> bool:
        return len(self.strong_components) <= 1

    @property
    def note(self) -> str | None:
        """One line for the user, or None if every node reaches every other."""
        if len(self.components) > 1:
            return f"The graph is split into {_sizes(self.components)}, which cannot learn from each other."
        if not self.strongly_connected:
            return (
                f"The graph is not strongly connected: it has {_sizes(self.strong_components)}, "
                "and some never hear from others."
            )
        return None


def connectivity(graph: nx.Graph) -> Connectivity:
    """For a graph whose nodes are numbers, as after `indexed`. Some may have been removed."""
    if not graph.is_directed():
        parts = sorted(map(sorted, nx.connected_components(graph)))
        return Connectivity(parts, parts)
    return Connectivity(
        sorted(map(sorted, nx.weakly_connected_components(graph))),
        sorted(map(sorted, nx.strongly_connected_components(graph))),
    )


def _sizes(parts: list[list[int]]) -> str:
    sizes = sorted(map(len, parts), reverse=True)
    more = ", …" if len(sizes) > 5 else ""
    return f"{len(sizes)} parts ({', '.join(map(str, sizes[:5]))}{more} nodes)"
