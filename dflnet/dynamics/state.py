"""The network at one moment, and how it changes. Nodes are 0 to n − 1."""

from __future__ import annotations

from dataclasses import dataclass

from dflnet.deferred import nx

Arc = tuple[int, int]


@dataclass(frozen=True)
class Change:
    """What happens before one round's exchange.

    Links are arcs here: a link of an undirected graph appears once in each direction. An arc's own state is
    separate from its ends': it carries messages while it is up and both its ends are.
    """

    nodes_failed: tuple[int, ...] = ()
    nodes_returned: tuple[int, ...] = ()
    arcs_failed: tuple[Arc, ...] = ()
    arcs_returned: tuple[Arc, ...] = ()
    """Arcs that are back, or new between nodes that have moved into range."""


Schedule = dict[int, Change]
"""By round; rounds in which nothing changes are left out."""


class Network:
    """A graph as the changes so far have left it."""

    def __init__(self, graph: nx.Graph) -> None:
        self.live: set[int] = set(range(len(graph)))
        self._nodes = len(graph)
        self._directed = graph.is_directed()
        self._up: set[Arc] = {(sender, receiver) for sender in graph for receiver in graph[sender]}

    def apply(self, change: Change) -> None:
        self.live.difference_update(change.nodes_failed)
        self.live.update(change.nodes_returned)
        self._up.difference_update(change.arcs_failed)
        self._up.update(change.arcs_returned)

    def graph(self) -> nx.Graph:
        """Every node, live or not, and the arcs that carry messages now. Directed only if it has to be."""
        # Sorted, so that the order of neighbours does not depend on the changes that led here.
        arcs = sorted(arc for arc in self._up if arc[0] in self.live and arc[1] in self.live)
        directed = self._directed or any((receiver, sender) not in self._up for sender, receiver in arcs)
        graph = nx.DiGraph() if directed else nx.Graph()
        graph.add_nodes_from(range(self._nodes))
        graph.add_edges_from(arcs if directed else (arc for arc in arcs if arc[0] < arc[1]))
        return graph
