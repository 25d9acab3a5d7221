"""Layers that give the same results as plain ones, in less time on a CPU."""

import numpy as np
import torch
from torch import Tensor, nn


class DropoutReluPool(nn.Module):
    """Dropout, ReLU and 2×2 max-pooling, for the output of a convolution, which it overwrites.

    ReLU and dropout's scale commute with the maximum, so they come after it, on a quarter of the values.
    Dropping needs no backward pass: where a dropped 0 is the maximum, ReLU's slope is 0 already.
    """

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout

    def forward(self, maps: Tensor) -> Tensor:
        dropping = self.training and self.dropout > 0
        if dropping:
            _drop(maps.detach(), self.dropout)
        pooled = nn.functional.max_pool2d(maps, 2) if maps.requires_grad else _pool(maps)
        return (pooled * (1 / (1 - self.dropout)) if dropping else pooled).relu()


def _drop(maps: Tensor, share: float) -> None:
    if maps.device.type != "cpu" or maps.dtype != torch.float32:
        maps.mul_(torch.rand_like(maps) >= share)
        return
    # Torch's CPU generator takes as long as the convolution. NumPy's gives four 16-bit draws in a nanosecond.
    values = maps.as_strided((maps.numel(),), (1,)).numpy()
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((len(values) + 3) // 4)
    values *= bits.view(np.uint16)[: len(values)] >= min(round(share * 2**16), 2**16 - 1)


def _pool(maps: Tensor) -> Tensor:
    """Torch's own pooling also records where each maximum was, which only a backward pass needs."""
    height, width = (size // 2 * 2 for size in maps.shape[2:])
    rows = torch.maximum(maps[:, :, 0:height:2], maps[:, :, 1:height:2])
    return torch.maximum(rows[..., 0:width:2], rows[..., 1:width:2])
