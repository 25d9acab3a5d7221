"""A Little Is Enough (Baruch, Baruch and Goldberg, 2019)."""

from __future__ import annotations

from statistics import NormalDist

from pydantic import Field

from dflnet.attacks._forgery import Forgery, Target
from dflnet.deferred import torch


class Alie(Forgery):
    """Shift every coordinate by a little, within the spread of the honest values. All-seeing."""

    kind = "alie"

    z: float | None = Field(
        None,
        description="the shift in standard deviations; by default from the numbers of nodes and adversaries",
    )

    def craft(self, target: Target) -> torch.Tensor:
        """μ − z·σ"""
        z = _hidden_shift(target.victim.nodes, target.victim.adversaries) if self.z is None else self.z
        return target.mean - z * (target.honest - target.mean).square().mean(0).sqrt()


def _hidden_shift(nodes: int, adversaries: int) -> float:
    """Φ⁻¹((n − m − s) / (n − m)), where s = ⌊n/2 + 1⌋ − m honest nodes must be won over for a majority."""
    honest = nodes - adversaries
    supporters = max(1, nodes // 2 + 1 - adversaries)  # with none to win, z would be infinite
    return NormalDist().inv_cdf(1 - supporters / honest) if supporters < honest else 0
