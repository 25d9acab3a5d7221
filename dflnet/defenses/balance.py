"""BALANCE, as the BPI paper gives it."""

from __future__ import annotations

import math

from pydantic import Field

from dflnet.defenses._vectors import mean, norm
from dflnet.defenses.base import View
from dflnet.defenses.robust import RobustSelector
from dflnet.deferred import torch


class Balance(RobustSelector):
    """Accept the models within a shrinking distance of one's own."""

    kind = "balance"

    alpha: float = Field(0.25, ge=0, le=1, description="the weight of the node's own model")
    gamma: float = Field(1.5, gt=0, description="the first radius, in norms of the node's own model")
    kappa: float = Field(0.5, ge=0, description="the radius shrinks by exp(−kappa) over the run")

    def select(self, view: View) -> list[bool]:
        """‖x_j − x_i‖ ≤ γ·exp(−κ t / T)·‖x_i‖"""
        radius = self.gamma * math.exp(-self.kappa * view.round / view.rounds) * norm(view.own)
        return [distance <= radius for distance in view.distances()]

    def aggregate(self, view: View) -> torch.Tensor:
        """x_i ← α·x_i + (1 − α)·mean(accepted)"""
        return mean(view.received).mul_(1 - self.alpha).add_(view.own, alpha=self.alpha)
