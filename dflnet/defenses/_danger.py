"""The defender's guess at where an attacker would go."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from dflnet.errors import SettingError, within
from dflnet.placement.base import Placement, Site
from dflnet.placement.select import select
from dflnet.streams import stream_seed

DEFAULT_COUNT = 5

Strategy = Annotated[
    Placement,
    Field(
        default_factory=lambda: Placement.model_validate("capture"),
        description="the placement that finds the most dangerous nodes",
    ),
]


def dangerous_nodes(strategy: Placement, site: Site, count: int | None, seed: int) -> list[int]:
    nodes = len(site.ids)
    count = count or strategy.own_count or min(DEFAULT_COUNT, nodes)
    if count > nodes:
        raise SettingError("count", f"the graph has only {nodes} nodes. Use at most {nodes}.")
    if count == nodes and strategy.own_count is None:
        return list(range(nodes))
    with within("strategy"):
        # With the run's own seed, a random strategy would draw the very nodes that the attacker draws.
        return sorted(select(strategy, site, count, stream_seed(seed, "dangerous nodes")))
