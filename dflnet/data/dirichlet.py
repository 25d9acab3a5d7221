"""The partition whose skew is set by one number."""

import heapq

import numpy as np
from pydantic import Field

from dflnet.data._shards import check_enough, rows_by_value
from dflnet.data.base import Partition
from dflnet.errors import SettingError

USUAL_MINIMUM = 10
# Beyond these the shares no longer change, and drawing them would underflow or overflow.
ALPHAS = (1e-12, 1e24)


class Dirichlet(Partition):
    """Each class is shared among the nodes in proportions drawn from Dirichlet(alpha)."""

    kind = "dirichlet"

    alpha: float = Field(0.5, gt=0, description="small: few nodes hold each class; large: close to IID")
    min_examples: int | None = Field(
        None, ge=1, description="smaller shards are filled up from the largest; 10 if the data allows"
    )

    def split(
        self, labels: np.ndarray, classes: int, nodes: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        check_enough(labels, nodes)
        even_share = len(labels) // nodes
        minimum = self.min_examples or min(USUAL_MINIMUM, even_share)
        if minimum > even_share:
            raise SettingError(
                "min_examples",
                f"{len(labels)} training examples cannot give each of {nodes} nodes {minimum}. "
                f"Use at most {even_share}.",
            )
        owners = np.empty(len(labels), np.int64)
        for rows in rows_by_value(labels):
            shares = rng.dirichlet(np.full(nodes, np.clip(self.alpha, *ALPHAS)))
            # Evenly spaced points from a random offset round each share up or down, favouring no node.
            points = (np.arange(len(rows)) + rng.random()) / max(len(rows), 1)
            owners[rng.permutation(rows)] = np.searchsorted(np.cumsum(shares)[:-1], points, side="right")
        shards = [rng.permutation(rows) for rows in rows_by_value(owners, nodes)]
        _fill_up(shards, minimum)
        return [np.sort(shard) for shard in shards]


def _fill_up(shards: list[np.ndarray], minimum: int) -> None:
    """Drawing again until no shard is too small would never end at a small alpha, and would bias the rest."""
    donors = [(-len(shard), node) for node, shard in enumerate(shards) if len(shard) > minimum]
    heapq.heapify(donors)
    for node in range(len(shards)):
        while len(shards[node]) < minimum:
            _, donor = heapq.heappop(donors)
            moved = min(minimum - len(shards[node]), len(shards[donor]) - minimum)
            shards[node] = np.concatenate([shards[node], shards[donor][:moved]])
            shards[donor] = shards[donor][moved:]
            heapq.heappush(donors, (-len(shards[donor]), donor))
