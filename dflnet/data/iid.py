"""The partition in which every node's data looks alike."""

import numpy as np

from dflnet.data._shards import check_enough
from dflnet.data.base import Partition


class Iid(Partition):
    """Shuffle, then deal out shards of equal size."""

    kind = "iid"

    def split(
        self, labels: np.ndarray, classes: int, nodes: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        check_enough(labels, nodes)
        return [np.sort(rows) for rows in np.array_split(rng.permutation(len(labels)), nodes)]
