"""A problem whose optimum has a closed form, written as a user's own dataset and model."""

import numpy as np
import torch

from dflnet.data.base import Data, Dataset, Examples
from dflnet.models.base import Model


class Bowls(Dataset):
    """An example is a row of curvatures a and a row of centres b."""

    count: int = 12
    size: int = 3

    def load(self, progress):
        rng = np.random.default_rng(7)
        shape = (self.count, self.size)
        inputs = np.stack([rng.uniform(0.1, 1, shape), rng.normal(0, 3, shape)], axis=1)
        examples = Examples(inputs, np.zeros(self.count, np.int64))
        return Data(examples, examples, classes=1)


class Point(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.x = torch.nn.Parameter(torch.randn(size, dtype=torch.float64))

    def forward(self, inputs):
        return (inputs[:, 0] * (self.x - inputs[:, 1]) ** 2).sum(1, keepdim=True) / 2


class Quadratic(Model):
    """The mean of ½ Σ a (x − b)²."""

    def build(self, shape, classes):
        return Point(shape[1])

    def loss(self, outputs, labels):
        return outputs.mean()


def optimum(shards):
    """Where the sum of the shards' mean losses is least."""
    curvature = sum(shard.inputs[:, 0].mean(0) for shard in shards)
    return sum((shard.inputs[:, 0] * shard.inputs[:, 1]).mean(0) for shard in shards) / curvature
