"""What every placement strategy is given, and what it answers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import ClassVar, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.kinds import Kind, NodeId, Seed

MAX_HORIZON = 100_000

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Site:
    """The network as the attacker sees it, before any failure."""

    graph: nx.Graph
    """Its nodes are 0 to n − 1, in order."""
    ids: list[NodeId]
    """What users call each node."""
    mixing: str
    """`metropolis` or `uniform`: the weights with which nodes average."""
    horizon: int
    """The number of attacked rounds."""


def per_site(work: Callable[Concatenate[Site, P], T]) -> Callable[Concatenate[Site, P], T]:
    """Keep the results for as long as the site lives, so that an audit's many draws share them."""
    results: WeakKeyDictionary[Site, dict[tuple, T]] = WeakKeyDictionary()

    @wraps(work)
    def remembered(site: Site, /, *args: P.args, **kwargs: P.kwargs) -> T:
        known, key = results.setdefault(site, {}), (*args, *kwargs.items())
        if key not in known:
            known[key] = work(site, *args, **kwargs)
        return known[key]

    return remembered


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
        """`count` distinct nodes of `site.graph`."""


class Planner(Placement):
    """A strategy that looks a number of rounds ahead."""

    horizon: int | None = Field(
        None, ge=1, le=MAX_HORIZON, description="rounds to look ahead; by default, all attacked rounds"
    )
