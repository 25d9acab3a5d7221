"""Small facts about long vectors."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from dflnet.deferred import torch
from dflnet.streams import stream

SKETCH_SIZE = 128


def is_finite(vector: torch.Tensor) -> bool:
    # A sum is ten times as fast as `isfinite`, and is finite only if every term is.
    return math.isfinite(vector.sum().item()) or bool(vector.isfinite().all())


def sketch(vector: torch.Tensor, seed: int) -> np.ndarray:
    """A count sketch: linear, and with the vector's norm to within about 6%. Exact for a short vector."""
    signed = vector * _signs(len(vector), seed, vector.device)
    padded = torch.nn.functional.pad(signed, (0, -len(vector) % SKETCH_SIZE))
    return padded.view(-1, SKETCH_SIZE).sum(0).double().cpu().numpy()


@lru_cache(maxsize=2)
def _signs(length: int, seed: int, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(stream(seed, "sketch").integers(2, size=length, dtype=np.int8) * 2 - 1).to(device)
