"""Table I of the MaxSpAN paper."""

from typing import Literal

Preset = Literal["low", "mild", "moderate", "high"]

PRESETS: dict[str, tuple[float, float]] = {
    "low": (0.10, 0.02),
    "mild": (0.15, 0.05),
    "moderate": (0.20, 0.10),
    "high": (0.30, 0.20),
}
"""For each preset, the probability that a node fails, and that a link does."""
