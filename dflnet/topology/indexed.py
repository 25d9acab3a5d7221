"""The gate between a graph under users' ids and the nodes 0 to n − 1 that everything else works on."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral

from dflnet.deferred import nx
from dflnet.errors import InputError
from dflnet.kinds import NodeId
from dflnet.topology.limits import check_size


def indexed(graph: nx.Graph) -> tuple[nx.Graph, list[NodeId]]:
    """A simple graph on 0 to n − 1 in the same node order, and what users call each node.

    Attributes of the graph and its nodes are kept; those of links, such as weights, are not. Neighbours
    come in node order, so that no result depends on the order in which links were listed.
    """
    if not isinstance(graph, nx.Graph):
        raise InputError(f"a topology must be a NetworkX graph, not {type(graph).__name__}.")
    if len(graph) == 0:
        raise InputError("the graph has no nodes.")
    check_size(nodes=len(graph))
    directed = graph.is_directed()
    arcs = sum(len(neighbours) for _, neighbours in graph.adjacency())
    check_size(links=arcs if directed else arcs // 2)
    ids = node_ids(graph)

    position = {label: node for node, label in enumerate(graph)}
    numbered = nx.DiGraph() if directed else nx.Graph()
    numbered.graph.update(graph.graph)
    numbered.add_nodes_from((position[label], data) for label, data in graph.nodes(data=True))
    numbered.add_edges_from(
        (node, other)
        for label, node in position.items()
        for other in sorted(map(position.__getitem__, graph.neighbors(label)))
        if other > node or (directed and other < node)
    )
    return numbered, ids


def node_ids(labels: Iterable[Hashable]) -> list[NodeId]:
    """Whole numbers stay numbers and all else becomes text. They must differ as text, as files hold them."""
    ids: list[NodeId] = []
    seen: dict[str, Hashable] = {}
    for label in labels:
        name = int(label) if isinstance(label, Integral) and not isinstance(label, bool) else str(label)
        if str(name) in seen:
            raise InputError(f"nodes {seen[str(name)]!r} and {label!r} read the same as text. Rename one.")
        seen[str(name)] = label
        ids.append(name)
    return ids


def find_nodes(ids: Sequence[NodeId], names: Iterable[NodeId]) -> list[int]:
    """The nodes that users call `names`, with one pass over `ids`. 3 matches "3"."""
    position = {str(name): node for node, name in enumerate(ids)}
    nodes = []
    for name in map(str, names):
        node = position.get(name, position.get(unicodedata.normalize("NFC", name)))
        if node is None:
            raise InputError(f"the graph has no node {name!r}. {_suggest(name, ids)}")
        nodes.append(node)
    return nodes


def find_node(ids: Sequence[NodeId], name: NodeId) -> int:
    return find_nodes(ids, [name])[0]


def _suggest(name: str, ids: Sequence[NodeId]) -> str:
    # YAML reads an unquoted 007 as the number 7, so look for the padded form first.
    texts = {text.casefold().lstrip("0"): text for text in ids if isinstance(text, str)}
    close = difflib.get_close_matches(name.casefold().lstrip("0"), texts, n=1)
    if close:
        return f"Did you mean {texts[close[0]]!r}?"
    shown = [repr(each) for each in ids] if len(ids) <= 6 else [*map(repr, ids[:3]), "…", repr(ids[-1])]
    return f"Its nodes are {', '.join(shown)}."
