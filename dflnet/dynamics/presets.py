"""Table I of the MaxSpAN paper: one event in which nodes and links fail."""

from typing import Literal

import numpy as np

from dflnet.dynamics.cause import Cause, LinkCodes
from dflnet.streams import stream

Preset = Literal["low", "mild", "moderate", "high"]

PRESETS: dict[str, tuple[float, float]] = {
    "low": (0.10, 0.02),
    "mild": (0.15, 0.05),
    "moderate": (0.20, 0.10),
    "high": (0.30, 0.20),
}
"""For each preset, the probability that a node fails, and that a link does."""


class TableDraw(Cause):
    """Each node and each link is drawn once, independently, and fails for good."""

    def __init__(self, codes: LinkCodes, node: float, link: float, at_round: int, seed: int) -> None:
        super().__init__(codes)
        self._node, self._link, self._at_round, self._seed = node, link, at_round, seed

    def advance(self, round: int, links: np.ndarray) -> bool:
        if round != self._at_round:
            return False
        # The draws depend on neither the round nor the probabilities, so that under one seed a harsher
        # preset fails all that a milder one does.
        self.nodes_down = stream(self._seed, "failure/nodes").random(self.codes.nodes) < self._node
        self.links_down = links[stream(self._seed, "failure/links").random(len(links)) < self._link]
        return True
