"""The search for the set of highest capture. Its budgets count work, never seconds, so that it repeats."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from dflnet.placement.absorption import Absorption, Walk
from dflnet.placement.ties import TOLERANCE, first_best, highest

BATCH = 16
SWEEPS = 5
# In multiplications. One core does about 10⁹ a second.
ENUMERATION_WORK = 1.2e9
GREEDY_WORK = 1.2e10
EXCHANGE_WORK = 1e10
EXCHANGE_EXTRA_WORK = 4e6
"""For each exchange, beyond its first batch: enough to try every node of a small graph."""


@dataclass(frozen=True)
class Found:
    nodes: list[int]
    ceiling: float
    """No set of as many nodes has a higher total."""
    exact: bool
    """Whether these nodes are known to reach it."""


def few_sets(walk: Walk, count: int) -> bool:
    """Whether trying every set is affordable."""
    return math.comb(walk.size, count) <= ENUMERATION_WORK / walk.cost


def best_of_all(walk: Walk, count: int) -> Found:
    sets = itertools.combinations(range(walk.size), count)
    width = max(BATCH, (1 << 14) // len(walk.alive))
    batches = iter(lambda: list(itertools.islice(sets, width)), [])
    totals = np.concatenate([walk.totals(np.array(batch)) for batch in batches])
    place = first_best(totals, TOLERANCE * walk.horizon)
    best = next(itertools.islice(itertools.combinations(range(walk.size), count), place, None))
    return Found(list(best), float(totals.max()), exact=True)


def best_found(walk: Walk, count: int) -> Found:
    """Lazy greedy, then exchanges."""
    scout, chosen = Scout(walk), list[int]()
    limits, ceiling = np.full(walk.size, np.inf), math.inf
    for _ in range(count):
        state = Absorption(walk, chosen)
        # Half of what is left, since what the first picks learn serves all the later ones.
        gains, limits = scout.look(state, (GREEDY_WORK - scout.work) / 2, limits)
        # Submodularity: the best set adds to any B at most the sum of its nodes' single gains.
        ceiling = min(ceiling, state.total + np.sort(limits)[-count:].sum())
        chosen.append(first_best(gains, scout.slack))

    scout.work, unchanged = 0, 0
    for turn in range(SWEEPS * count):
        if unchanged == count or scout.work > EXCHANGE_WORK:
            break
        member = chosen[turn % count]
        others = Absorption(walk, [node for node in chosen if node != member])
        gains, _ = scout.look(others, EXCHANGE_EXTRA_WORK, incumbent=member)
        unchanged += 1
        if gains.max() > gains[member] + scout.slack:
            chosen[turn % count], unchanged = first_best(gains, scout.slack), 1

    state = Absorption(walk, chosen)
    _, limits = scout.look(state, EXCHANGE_EXTRA_WORK, keep=count)
    ceiling = min(ceiling, state.total + np.sort(limits)[-count:].sum(), walk.size * walk.horizon)
    return Found(chosen, max(float(ceiling), state.total), exact=bool(ceiling <= state.total + scout.slack))


class Scout:
    """Finds the best additions to a set while scoring few candidates."""

    def __init__(self, walk: Walk) -> None:
        self.walk, self.slack, self.work = walk, TOLERANCE * walk.horizon, 0
        # Each node's gain over its bound when it was last scored. It changes little as the set does.
        self.tightness = np.full(walk.size, np.nan)

    def look(
        self,
        state: Absorption,
        allowance: float,
        limits: np.ndarray | float = np.inf,
        *,
        incumbent: int | None = None,
        keep: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gains of the nodes that were scored (−∞ for others), and upper limits on the gains of all.

        It scores the likeliest batch, then goes down the limits until no node can be among the `keep` best,
        or `allowance` is spent. `limits` are those known for a subset of the same adversaries.
        """
        bounds = state.bounds()
        limits = np.minimum(bounds, limits)
        gains = np.full(self.walk.size, -np.inf)
        unscored = np.ones(self.walk.size, dtype=bool)
        unscored[state.adversaries] = False
        likely = np.minimum(bounds * self._expected_tightness(), limits)
        if incumbent is not None:
            likely[incumbent] = likely.max() + 1
        batch = _front(likely, unscored)
        stop = self.work + BATCH * self.walk.cost + allowance
        self.work += 4 * self.walk.cost  # the passes behind the state and its bounds
        while len(batch):
            gains[batch] = limits[batch] = state.gains(batch)
            self.tightness[batch] = gains[batch] / np.maximum(bounds[batch], self.slack)
            unscored[batch] = False
            self.work += len(batch) * self.walk.cost
            if self.work > stop:
                break
            # A node that can only tie matters only if it comes first. Otherwise a ring is scored in full.
            bar = np.partition(gains, -keep)[-keep]
            earlier = np.arange(len(gains)) < first_best(gains, self.slack)
            batch = _front(
                limits, unscored & (limits > np.where(earlier, bar - self.slack, bar + self.slack))
            )
        return gains, limits

    def _expected_tightness(self) -> np.ndarray:
        known = ~np.isnan(self.tightness)
        return np.where(known, self.tightness, self.tightness[known].mean() if known.any() else 1)


def _front(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    nodes = np.flatnonzero(among)
    return nodes[highest(scores[nodes], min(BATCH, len(nodes)))]
