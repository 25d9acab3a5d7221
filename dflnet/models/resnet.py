"""The residual network for small images (He, Zhang, Ren and Sun, 2016)."""

from __future__ import annotations

from pydantic import Field, PositiveInt

from dflnet.deferred import torch
from dflnet.errors import InputError
from dflnet.models.base import Model


class Resnet(Model):
    """A residual network with BatchNorm. The default sizes are ResNet-20's."""

    kind = "resnet"

    channels: list[PositiveInt] = Field(
        [16, 32, 64],
        min_length=1,
        max_length=16,
        description="of each stage; all but the first halve the image",
    )
    blocks: int = Field(3, ge=1, le=200, description="residual blocks in each stage")

    def build(self, shape: tuple[int, ...], classes: int) -> torch.nn.Module:
        if len(shape) != 3:
            raise InputError(f"resnet needs images, but each input has the shape {shape}. Use mlp.")
        from dflnet.models._residual import ResidualNetwork  # imports torch

        return ResidualNetwork(shape, self.channels, self.blocks, classes)
