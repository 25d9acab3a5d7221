"""What every model offers."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, NamedTuple

from dflnet.deferred import torch
from dflnet.kinds import Kind


class Footprint(NamedTuple):
    weights: int
    weight_bytes: int
    activation_bytes: int
    """For each example of a batch."""


class Model(Kind):
    """A recipe for the network that every node trains."""

    family: ClassVar[str] = "model"
    default_kind: ClassVar[str] = "cnn"

    @abstractmethod
    def build(self, shape: tuple[int, ...], classes: int) -> torch.nn.Module:
        """A module that maps a batch of inputs, each of this shape, to one score for each class."""

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """The mean loss of a batch."""
        return torch.nn.functional.cross_entropy(outputs, labels)
