"""What every placement strategy is given, and what it answers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import ClassVar, Concatenate
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from dflnet.deferred import nx, scipy
from dflnet.kinds import Kind, NodeId, Seed
from dflnet.topology.indexed import indexed
from dflnet.topology.mixing import mixing_matrix

DEFAULT_HORIZON = 30
MAX_HORIZON = 100_000


@dataclass(frozen=True, eq=False)
class Site:
    """The network as the attacker sees it, before any failure."""

    graph: nx.Graph
    """The topology. Its nodes are 0 to n − 1, in order."""
    ids: list[NodeId]
    """What users call each node."""
    mixing: str
    """`metropolis` or `uniform`: the weights with which nodes average, unless `weights_of` has others."""
    horizon: int
    """The number of attacked rounds."""
    protected: frozenset[int] = frozenset()
    """The nodes that the attacker cannot take."""
    overlay_of: Callable[[nx.Graph], nx.Graph] | None = None
    """The protocol's `overlay`, if it does not use the topology's links as they are."""
    weights_of: Callable[[nx.Graph, list[int]], scipy.sparse.csr_array] | None = None
    """The mean weights of a round, given the overlay and the shard sizes: the protocol's `weights`."""
    shard_sizes: list[int] | None = None
    """None where the weights do not depend on them."""
    thresholds_of: Callable[[Site, Sequence[int]], np.ndarray] | None = None
    """Measures how many in-neighbours outvote the defence at the given nodes. None where there is no rule."""
    lasting: bool = True
    """Whether a node hears the same neighbours in every round. If not, it has no threshold."""

    def overlay(self) -> nx.Graph:
        """The links that carry messages."""
        return _overlay(self)

    def weights(self) -> scipy.sparse.csr_array:
        """W[i, j] is the weight that node i gives to node j's model."""
        return _weights(self)

    def weigh(self, overlay: nx.Graph) -> scipy.sparse.csr_array:
        """The weights that the same nodes would use over other links."""
        if self.weights_of is None:
            return mixing_matrix(overlay, self.mixing)
        return scipy.sparse.csr_array(self.weights_of(overlay, self.shard_sizes or [1] * len(overlay)))

    def protecting(self, nodes: Collection[int]) -> Site:
        """The site with these nodes protected too."""
        if self.protected.issuperset(nodes):
            return self  # and so what `per_site` remembers of it
        return replace(self, protected=self.protected.union(nodes))

    @property
    def open(self) -> np.ndarray:
        """For each node, whether the attacker can take it."""
        return ~np.isin(np.arange(len(self.ids)), list(self.protected))


def site_of(graph: nx.Graph) -> Site:
    """A graph with no experiment around it, under the usual weights."""
    numbered, ids = indexed(graph)
    return Site(numbered, ids, "uniform" if numbered.is_directed() else "metropolis", DEFAULT_HORIZON)


def per_site[**P, T](work: Callable[Concatenate[Site, P], T]) -> Callable[Concatenate[Site, P], T]:
    """Keep the results for as long as the site lives, so that an audit's many draws share them."""
    results: WeakKeyDictionary[Site, dict[tuple, T]] = WeakKeyDictionary()

    @wraps(work)
    def remembered(site: Site, /, *args: P.args, **kwargs: P.kwargs) -> T:
        known, key = results.setdefault(site, {}), (*args, *kwargs.items())
        if key not in known:
            known[key] = work(site, *args, **kwargs)
        return known[key]

    return remembered


@per_site
def _overlay(site: Site) -> nx.Graph:
    return site.overlay_of(site.graph.copy()) if site.overlay_of else site.graph


@per_site
def _weights(site: Site) -> scipy.sparse.csr_array:
    return site.weigh(site.overlay())


class Placement(Kind):
    """A strategy that chooses which nodes the attacker compromises."""

    family: ClassVar[str] = "placement"
    default_kind: ClassVar[str] = "random"
    drawn: ClassVar[bool] = False
    """Whether the choice changes with the seed, so that an audit averages over many."""

    seed: Seed | None = Field(None, description="pins the choice, whatever the run's seed")

    @property
    def own_count(self) -> int | None:
        """How many nodes the settings themselves name, if they do."""
        return None

    @abstractmethod
    def choose(self, site: Site, count: int, rng: np.random.Generator) -> list[int]:
        """`count` distinct nodes of `site.graph`, the best first.

        A strategy may ignore `site.protected`. It is then asked for more, and the protected ones are skipped.
        """

    def note(self, site: Site) -> str | None:
        """What a user should know about the choice on this site."""
        return None


class LookAhead(Placement):
    """A strategy that looks a number of rounds ahead."""

    horizon: int | None = Field(
        None, ge=1, le=MAX_HORIZON, description="rounds to look ahead; by default, all attacked rounds"
    )
