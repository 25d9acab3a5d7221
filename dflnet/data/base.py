"""What every dataset and partition offers."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dflnet.kinds import Kind
from dflnet.progress import Progress


@dataclass(frozen=True)
class Examples:
    """Inputs and their labels. Images are (count, channels, height, width); uint8 stands for value / 255."""

    inputs: np.ndarray
    labels: np.ndarray
    """int64, from 0 to classes − 1."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows])


@dataclass(frozen=True)
class Data:
    train: Examples
    test: Examples
    classes: int
    notes: tuple[str, ...] = ()
    """What the user should know about how the data was read."""


class Dataset(Kind):
    """A source of labelled examples. Only the launching host reads it."""

    family: ClassVar[str] = "dataset"
    default_kind: ClassVar[str] = "fashion_mnist"

    @abstractmethod
    def load(self, progress: Progress) -> Data: ...


class Partition(Kind):
    """A way to deal the training set out to the nodes."""

    family: ClassVar[str] = "partition"
    default_kind: ClassVar[str] = "iid"

    @abstractmethod
    def split(
        self, labels: np.ndarray, classes: int, nodes: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """For each node, the rows that it holds: disjoint, and none empty."""
