"""What the generators share. Links are arrays of (sender, receiver) rows until the graph is built."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Annotated

import numpy as np
from pydantic import Field

from dflnet.deferred import nx, scipy
from dflnet.errors import SettingError
from dflnet.topology.limits import MAX_LINKS, MAX_NODES

NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES)]
Count = Annotated[int, Field(ge=1, le=MAX_NODES)]

# Redrawing stops after a fixed amount of work, never of time, so that every machine gives the same answer.
# The unit is about what it takes to draw and check one link in NumPy.
REDRAW_WORK = 12_000_000
WORK_PER_DRAW = 2_500
WORK_IN_PYTHON = 30


def from_links(nodes: int, links: Iterable, directed: bool = False) -> nx.Graph:
    """The simple graph on 0 to nodes − 1 with these links."""
    graph = nx.empty_graph(nodes, nx.DiGraph if directed else nx.Graph)
    pairs = zip(*links.T.tolist(), strict=True) if isinstance(links, np.ndarray) else links
    graph.add_edges_from((sender, receiver) for sender, receiver in pairs if sender != receiver)
    return graph


def check_links(links: float, key: str) -> None:
    """Refuse a graph that would be too large, before it is built."""
    if links > MAX_LINKS:
        raise SettingError(key, f"gives about {links:,.0f} links, and the limit is {MAX_LINKS:,}. Lower it.")


def check_below_nodes(key: str, value: int, nodes: int) -> None:
    if value >= nodes:
        raise SettingError(key, f"{value} needs more than {nodes} nodes. Lower it, or raise nodes.")


def circulant(nodes: int, reach: int) -> np.ndarray:
    """Links from each node of a circle to the next `reach`."""
    senders = np.repeat(np.arange(nodes), reach)
    return np.column_stack([senders, (senders + np.tile(np.arange(1, reach + 1), nodes)) % nodes])


def split(nodes: int, parts: int, key: str) -> list[list[int]]:
    """Consecutive nodes in groups that differ in size by at most one."""
    if parts > nodes:
        raise SettingError(key, f"{parts} groups need at least {parts} nodes. Lower it, or raise nodes.")
    return [group.tolist() for group in np.array_split(np.arange(nodes), parts)]


def random_pairs(rng: np.random.Generator, senders: range, receivers: range, p: float) -> np.ndarray:
    """Each (sender, receiver) with probability p, at a cost that grows with the pairs drawn alone."""
    total = len(senders) * len(receivers)
    drawn = np.sort(rng.choice(total, rng.binomial(total, p), replace=False, shuffle=False))
    rows, columns = np.divmod(drawn, len(receivers))
    return np.column_stack([rows + senders.start, columns + receivers.start])


def one_way(pairs: np.ndarray) -> np.ndarray:
    """Of (i, j) and (j, i), only one may stand for an undirected link."""
    return pairs[pairs[:, 0] < pairs[:, 1]]


def is_connected(nodes: int, links: np.ndarray, directed: bool = False) -> bool:
    """Strongly, if directed."""
    if nodes > 1 and not np.bincount(links.ravel(), minlength=nodes).all():
        return False  # an isolated node, by far the commonest cause, is cheap to see
    adjacency = scipy.sparse.csr_array((np.ones(len(links)), links.T), shape=(nodes, nodes))
    return scipy.sparse.csgraph.connected_components(adjacency, directed, "strong", return_labels=False) == 1


def redraw(
    draw: Callable[[], np.ndarray], nodes: int, cost: float, blame: str, directed: bool = False
) -> nx.Graph:
    """The first connected draw. `cost` is the work of one, and `blame` the setting to raise if none is."""
    draws = max(3, int(REDRAW_WORK / (WORK_PER_DRAW + nodes + cost)))
    for _ in range(draws):
        links = draw()
        if is_connected(nodes, links, directed):
            return from_links(nodes, links, directed)
    raise never_connected(blame, nodes, draws)


def never_connected(key: str, nodes: int, draws: int) -> SettingError:
    return SettingError(key, f"too low to connect {nodes:,} nodes: all {draws:,} draws were split. Raise it.")
