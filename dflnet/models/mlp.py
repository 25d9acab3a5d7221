"""The BPI paper's model."""

from __future__ import annotations

import math

from pydantic import Field, PositiveInt

from dflnet.deferred import torch
from dflnet.models.base import Model


class Mlp(Model):
    """A perceptron with one hidden layer."""

    kind = "mlp"

    hidden: PositiveInt = Field(128, description="units in the hidden layer")

    def build(self, shape: tuple[int, ...], classes: int) -> torch.nn.Module:
        nn = torch.nn
        return nn.Sequential(
            nn.Flatten(), nn.Linear(math.prod(shape), self.hidden), nn.ReLU(), nn.Linear(self.hidden, classes)
        )
