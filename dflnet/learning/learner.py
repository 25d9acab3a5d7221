"""One model with its optimizer: gradients, steps and tests. Built-in and users' modules take this one path."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dflnet.learning.batches import Batch, Batches
from dflnet.learning.flat import FlatModel, views_like
from dflnet.learning.layout import store_by_input
from dflnet.learning.optimizer import make_optimizer
from dflnet.learning.settings import TEST_BATCH, Training
from dflnet.models.base import Model

_ENGINE: Any = torch.autograd.Variable._execution_engine


class Score(NamedTuple):
    accuracy: float
    """In percent. An example whose outputs are not finite counts as wrong."""
    loss: float | None


class Learner:
    def __init__(self, model: Model, module: torch.nn.Module, training: Training) -> None:
        store_by_input(module)
        self.flat = FlatModel(module.train())
        self.optimizer = make_optimizer(self.flat.trainable, training)
        self._loss = model.loss
        self._weight_decay = training.weight_decay
        self._gradient = torch.empty_like(self.flat.trainable)
        self._gradient_parts = views_like(self._gradient, self.flat.parameters)
        self._weight_parts = views_like(self.flat.trainable, self.flat.parameters)
        self._parameters, self._one = tuple(self.flat.parameters), self.flat.vector.new_ones(())

    def gradient(self, batch: Batch) -> Tensor:
        """The gradient of the trainable weights. The next call overwrites it."""
        torch._foreach_copy_(self._gradient_parts, self._backward(batch))
        if self._weight_decay:
            self._gradient.add_(self.flat.trainable, alpha=self._weight_decay)
        return self._gradient

    def descend(self, batch: Batch, lr: float) -> None:
        """One step along the batch's gradient."""
        if self.optimizer.state or self._weight_decay:
            self.optimizer.step(self.gradient(batch), lr)
        else:  # plain SGD has no use for the gradient as one vector
            torch._foreach_add_(self._weight_parts, self._backward(batch), alpha=-lr)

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

    def _backward(self, batch: Batch) -> list[Tensor]:
        loss = self._loss(self.flat.module(batch.inputs), batch.labels)
        # `torch.autograd.grad` less its checks on arguments, which take 7% of a small model's step.
        parts = _ENGINE.run_backward((loss,), (self._one,), False, False, self._parameters, True, False)
        self.flat.rebind_buffers()
        return [torch.zeros_like(w) if g is None else g for g, w in zip(parts, self._parameters, strict=True)]

    @contextmanager
    def _testing(self) -> Iterator[None]:
        self.flat.module.eval()
        try:
            yield
        finally:
            self.flat.module.train()
