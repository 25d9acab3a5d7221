"""The simplest poisoning of data."""

import numpy as np

from dflnet.attacks.base import Attack
from dflnet.data.base import Examples


class LabelFlip(Attack):
    """Train with the order of the classes reversed."""

    kind = "label_flip"

    def poison_shard(self, shard: Examples, classes: int, rng: np.random.Generator) -> Examples:
        return Examples(shard.inputs, classes - 1 - shard.labels)
