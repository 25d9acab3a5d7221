"""An attack that tries itself out on the victim's own rule (after Fang, Cao, Jia and Gong, 2020)."""

from __future__ import annotations

import math
from collections.abc import Callable

from pydantic import Field, PositiveFloat

from dflnet.attacks._forgery import Forgery, Target
from dflnet.deferred import torch

_RATIO, _COARSE_STEPS, _FINE_STEPS = 4.0, 10, 6


class Adaptive(Forgery):
    """Undo the honest update, by as much as the victim's own defence lets through. All-seeing."""

    kind = "adaptive"

    limit: PositiveFloat = Field(
        64, description="the longest shift tried, in multiples of the model's length"
    )

    def craft(self, target: Target) -> torch.Tensor:
        """μ − s·u, with the s that moves the victim farthest along −u. u is the honest update's direction."""
        memory, mean, is_model = target.victim.memory, target.mean, target.part == "model"
        # A gradient or a tracker is itself an update. So is a model at first, as a step from 0.
        update = mean - memory.get("aggregate", 0) if is_model else mean
        direction = torch.nn.functional.normalize(update.double(), dim=0, eps=1e-300).to(mean)
        unshifted = target.outcome(mean)

        def setback(shift: float) -> float:
            moved = (unshifted - target.outcome(mean - shift * direction)).dot(direction).item()
            return moved if math.isfinite(moved) else -math.inf

        forged = mean - _best_shift(setback, self.limit * mean.double().norm().item()) * direction
        if is_model:
            memory["aggregate"] = target.outcome(forged).clone()
        return forged


def _best_shift(setback: Callable[[float], float], longest: float) -> float:
    """A geometric grid, then bisection upwards from its best point, since a rule that refuses has a cliff."""
    grid = [0.0, *(longest / _RATIO**step for step in reversed(range(_COARSE_STEPS)))]
    most, best = max(((setback(shift), shift) for shift in grid), key=lambda trial: trial[0])
    for step in range(1, _FINE_STEPS + 1) if 0 < best < longest else ():
        shift = best * _RATIO ** (0.5**step)
        if (moved := setback(shift)) > most:
            most, best = moved, shift
    return best
