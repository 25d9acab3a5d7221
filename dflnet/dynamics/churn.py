"""Nodes and links that keep failing and returning."""

import numpy as np
from pydantic import Field

from dflnet.dynamics.cause import Cause, LinkCodes
from dflnet.kinds import Probability, Settings
from dflnet.streams import stream


class Churn(Settings):
    """Each round, what is up may fail and what is down may return."""

    node_failure: Probability = Field(0.0, description="that a live node fails, each round")
    node_return: Probability = Field(0.2, description="that a failed node returns, each round")
    link_failure: Probability = Field(0.0, description="that a working link fails, each round")
    link_return: Probability = Field(0.2, description="that a failed link returns, each round")
    from_round: int = Field(1, ge=1, description="the first round with churn")


class Churning(Cause):
    """A two-state Markov chain for each node and link, down for failure / (failure + return) of the time."""

    def __init__(self, codes: LinkCodes, churn: Churn, seed: int) -> None:
        super().__init__(codes)
        self._churn, self._seed = churn, seed

    def advance(self, round: int, links: np.ndarray) -> bool:
        churn = self._churn
        if round < churn.from_round:
            return False
        if churn.node_failure:
            self.nodes_down = self._step(
                "churn/nodes", round, self.nodes_down, churn.node_failure, churn.node_return
            )
        if churn.link_failure:
            down = self._step("churn/links", round, self.holds(links), churn.link_failure, churn.link_return)
            self.links_down = links[down]
        return True

    def _step(self, purpose: str, round: int, down: np.ndarray, fails: float, returns: float) -> np.ndarray:
        draws = stream(self._seed, purpose, round).random(len(down))
        return np.where(down, draws >= returns, draws < fails)
