"""The plainly written model, given to dflnet as a user's own."""

import plain
import torch

from dflnet.models.base import Model


class PlainCnn(Model):
    def build(self, shape: tuple[int, ...], classes: int) -> torch.nn.Module:
        return plain.build("cnn")
