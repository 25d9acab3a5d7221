"""Nodes and links that a setting names by the ids that users see."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from dflnet.deferred import nx
from dflnet.dynamics.state import Arc
from dflnet.errors import InputError
from dflnet.kinds import NodeId
from dflnet.topology.indexed import find_nodes

NamedLink = Annotated[list[NodeId], Field(min_length=2, max_length=2)]


def find_links(graph: nx.Graph | None, ids: list[NodeId], named: list[NamedLink]) -> list[Arc]:
    """Each link as (sender, receiver). With no `graph`, any two nodes may be linked."""
    ends = find_nodes(ids, (name for link in named for name in link))
    arcs = list(zip(ends[::2], ends[1::2], strict=True))
    for sender, receiver in arcs:
        if sender == receiver:
            raise InputError(f"a link joins two nodes, not {ids[sender]!r} to itself.")
        if graph is not None and not graph.has_edge(sender, receiver):
            others = [repr(ids[node]) for node in graph[sender]]
            shown = ", ".join([*others[:8], "…"] if len(others) > 8 else others) or "no node"
            raise InputError(
                f"the graph has no link from {ids[sender]!r} to {ids[receiver]!r}. "
                f"Node {ids[sender]!r} sends to {shown}."
            )
    return arcs
