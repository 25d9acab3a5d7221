"""Dissensus (He, Karimireddy and Jaggi, 2022)."""

from __future__ import annotations

from pydantic import Field

from dflnet.attacks._forgery import Forgery, Target
from dflnet.deferred import torch


class Dissensus(Forgery):
    """Push each victim away from its honest neighbours, so that they never agree. All-seeing."""

    kind = "dissensus"

    scale: float = Field(
        1.5, ge=0, description="the push, in multiples of their pull; 1 cancels plain gossip"
    )

    def craft(self, target: Target) -> torch.Tensor:
        """x_i − scale·Σ_honest W_ij (x_j − x_i) / Σ_adversarial W_ij"""
        return target.own - self.scale * target.honest_pull() / target.attackers_weight
