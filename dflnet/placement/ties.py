"""Choosing by score. Scores that differ by rounding alone are tied, and the first node wins."""

import numpy as np

TOLERANCE = 1e-9
"""Relative to the largest score."""


def first_best(scores: np.ndarray, slack: float) -> int:
    """The first position whose score is within `slack` of the highest."""
    return int(np.argmax(scores >= scores.max() - slack))


def highest(scores: np.ndarray, count: int) -> list[int]:
    """The positions of the `count` highest scores, best first. Positions that score −∞ come last."""
    left = np.array(scores, dtype=float)
    slack = TOLERANCE * np.abs(left[np.isfinite(left)]).max(initial=0)
    left = np.nan_to_num(left)
    chosen = []
    for _ in range(count):
        chosen.append(first_best(left, slack))
        left[chosen[-1]] = -np.inf
    return chosen
