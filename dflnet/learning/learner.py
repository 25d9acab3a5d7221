"""One model with its optimizer: gradients, steps and tests. Built-in and users' modules take this one path."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from dflnet.learning.batches import Batch, Batches
from dflnet.learning.flat import FlatModel, views_like
from dflnet.learning.optimizer import make_optimizer
from dflnet.learning.settings import TEST_BATCH, Training
from dflnet.models.base import Model


class Score(NamedTuple):
    accuracy: float
    """In percent. An example whose outputs are not finite counts as wrong."""
    loss: float | None


class Learner:
    def __init__(self, model: Model, module: torch.nn.Module, training: Training) -> None:
        self.flat = FlatModel(module.train())
        self.optimizer = make_optimizer(self.flat.trainable, training)
        self._loss = model.loss
        self._weight_decay = training.weight_decay
        self._gradient = torch.empty_like(self.flat.trainable)
        self._gradient_parts = views_like(self._gradient, self.flat.parameters)

    def gradient(self, batch: Batch) -> Tensor:
        """The gradient of the trainable weights. The next call overwrites it."""
        loss = self._loss(self.flat.module(batch.inputs), batch.labels)
        parts = torch.autograd.grad(loss, self.flat.parameters, materialize_grads=True)
        torch._foreach_copy_(self._gradient_parts, parts)
        self.flat.rebind_buffers()
        if self._weight_decay:
            self._gradient.add_(self.flat.trainable, alpha=self._weight_decay)
        return self._gradient

    def input_gradient(self, batch: Batch) -> Tensor:
        inputs = batch.inputs.detach().requires_grad_()
        with self._testing():
            return torch.autograd.grad(self._loss(self.flat.module(inputs), batch.labels), inputs)[0]

    def loss_at(self, weights: Tensor, batch: Batch) -> float:
        """The loss of other weights. The learner's own are left as they were."""
        own = self.flat.vector.clone()
        self.flat.vector.copy_(weights)
        with self._testing(), torch.no_grad():
            loss = self._loss(self.flat.module(batch.inputs), batch.labels).item()
        self.flat.vector.copy_(own)
        return loss

    def score(self, examples: Batches) -> Score:
        with self._testing(), torch.no_grad():
            results = [(self.flat.module(inputs), labels) for inputs, labels in examples.in_order(TEST_BATCH)]
            outputs, labels = (torch.cat(parts) for parts in zip(*results, strict=True))
            loss = self._loss(outputs, labels).item()
            correct = (outputs.argmax(1) == labels) & outputs.isfinite().all(1)
        return Score(100 * int(correct.sum()) / len(examples), loss if math.isfinite(loss) else None)

    @contextmanager
    def _testing(self) -> Iterator[None]:
        self.flat.module.eval()
        try:
            yield
        finally:
            self.flat.module.train()
