"""The partition in which each node sees only some of the classes."""

import math

import numpy as np
from pydantic import Field

from dflnet.data._shards import check_enough, rows_by_value
from dflnet.data.base import Partition
from dflnet.errors import SettingError


class Classes(Partition):
    """Each node holds a few classes, and each class is shared evenly among its holders."""

    kind = "classes"

    per_node: int = Field(3, ge=1, description="how many classes each node holds")
    grouped: bool = Field(False, description="consecutive nodes hold the same classes")

    def split(
        self, labels: np.ndarray, classes: int, nodes: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        check_enough(labels, nodes)
        by_class = [rows for rows in rows_by_value(labels) if len(rows)]
        if self.per_node > len(by_class):
            raise SettingError(
                "per_node", f"the data has only {len(by_class)} classes. Use at most {len(by_class)}."
            )
        held = (
            self._in_groups(len(by_class), nodes) if self.grouped else self._mixed(len(by_class), nodes, rng)
        )
        shards: list[list[np.ndarray]] = [[] for _ in range(nodes)]
        for rows, places in zip(by_class, rows_by_value(held.ravel(), len(by_class)), strict=True):
            if len(rows) < len(places):
                raise SettingError(
                    "per_node",
                    f"class {labels[rows[0]]} has {len(rows)} training examples, too few for the "
                    f"{len(places)} nodes that would hold it. Lower per_node, or use fewer nodes.",
                )
            if len(places):
                shares = np.array_split(rng.permutation(rows), len(places))
                for node, share in zip(places // self.per_node, shares, strict=True):
                    shards[node].append(share)
        return [np.sort(np.concatenate(shard)) for shard in shards]

    def _in_groups(self, classes: int, nodes: int) -> np.ndarray:
        """Group g holds classes g·k to g·k + k − 1, wrapping round after the last."""
        groups = min(math.ceil(classes / self.per_node), nodes)
        group = np.arange(nodes) * groups // nodes
        return (group[:, np.newaxis] * self.per_node + np.arange(self.per_node)) % classes

    def _mixed(self, classes: int, nodes: int, rng: np.random.Generator) -> np.ndarray:
        """Each node takes the classes that have the fewest holders so far, with ties drawn at random."""
        holders = np.zeros(classes)
        held = np.empty((nodes, self.per_node), np.int64)
        for node in rng.permutation(nodes):
            held[node] = np.argsort(holders + rng.random(classes) / 2)[: self.per_node]
            holders[held[node]] += 1
        return held
