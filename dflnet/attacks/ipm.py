"""Inner product manipulation (Xie, Koyejo and Gupta, 2019)."""

from __future__ import annotations

from pydantic import Field

from dflnet.attacks._forgery import Forgery, Target
from dflnet.deferred import torch


class Ipm(Forgery):
    """Send a small negative multiple of the honest mean. All-seeing."""

    kind = "ipm"

    scale: float = Field(0.1, ge=0, description="the size of that multiple")

    def craft(self, target: Target) -> torch.Tensor:
        return -self.scale * target.mean
