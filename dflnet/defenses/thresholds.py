"""How many neighbours it takes to outvote a rule, measured by running the rule.

A node is shown k loud, colluding neighbours, the heaviest first, among quiet honest ones. Its threshold is the
least k whose effect grows with their loudness.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from dflnet.defenses._vectors import distance
from dflnet.defenses.apply import Context, defend
from dflnet.defenses.base import Defense
from dflnet.deferred import torch
from dflnet.kinds.user_code import showing_errors
from dflnet.learning.repeatable import own_randomness, reseed_all
from dflnet.messages import Inbox
from dflnet.placement.base import Site
from dflnet.placement.structure import adjacency
from dflnet.streams import stream

WEIGHTS = 64
"""The size of the probe's models. An honest one has the norm 1."""
HONEST_NOISE = 0.01
LOUD, LOUDER = 1e5, 1e7
GROWTH = 3
ROUNDING = 1e-5
"""An effect below this share of the loudness may be float32's rounding."""
QUIET_ROUNDS, ROUND, ROUNDS = 5, 50, 100
"""A rule that keeps a memory first sees some rounds with no attack. The attack comes in mid-run."""


@dataclass(frozen=True)
class Thresholds:
    """Measures a defence's thresholds on any site, as `Site.thresholds_of`."""

    defense: Defense
    seed: int
    _known: dict[tuple[Any, ...], float] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __call__(self, site: Site, nodes: Sequence[int]) -> np.ndarray:
        """For each of the nodes; infinite where no number of neighbours outvotes the rule."""
        by_degree: dict[int, float] = {}
        thresholds = []
        with _probing(self.defense):
            # The survey may ask a placement, which must not ask for the thresholds in turn.
            survey = self.defense.survey(replace(site, protected=frozenset(), thresholds_of=None), self.seed)
            for probe in _probes(self.defense, site, survey, nodes):
                degree = len(probe.weights)
                by_degree[degree] = self._threshold(probe, guess=by_degree.get(degree, 1))
                thresholds.append(by_degree[degree])
        return np.array(thresholds, dtype=float)

    def _threshold(self, probe: _Probe, guess: float) -> float:
        """Hardening asks about hundreds of sites, in each of which only a few nodes have changed."""
        if not isinstance(probe.briefing, int | float | None):
            return probe.threshold(guess)
        key = probe.node, tuple(probe.weights.items()), probe.briefing, guess
        if key not in self._known:
            self._known[key] = probe.threshold(guess)
        return self._known[key]


def defended(site: Site, defense: Defense, seed: int) -> Site:
    """The site with this defence's thresholds. They are measured when they are first asked for."""
    return replace(site, thresholds_of=None if averages_plainly(defense) else Thresholds(defense, seed))


def outvoted_by_one(defense: Defense, site: Site, survey: Any) -> list[int]:
    """The nodes whose threshold is 1. Where there is no rule, there are none."""
    if averages_plainly(defense):
        return []
    with _probing(defense):
        probes = _probes(defense, site, survey, range(len(site.ids)))
        return [probe.node for probe in probes if probe.weights and probe.outvoted_by(1)]


def averages_plainly(defense: Defense) -> bool:
    """Whether the defence has no rule at all, as `none` and `bait`."""
    kind = type(defense)
    return not defense.before and kind.accept is Defense.accept and kind.aggregate is Defense.aggregate


@contextmanager
def _probing(defense: Defense) -> Iterator[None]:
    doing = f"Measuring the thresholds of {defense.name_of_kind()}, on made-up models of {WEIGHTS} weights,"
    with showing_errors(doing), own_randomness(0, torch.device("cpu")):
        yield


def _probes(defense: Defense, site: Site, survey: Any, nodes: Iterable[int]) -> Iterator[_Probe]:
    heard = adjacency(site).T.tocsr()
    briefings, matrix = defense.brief(site.overlay(), survey), site.weights()
    for node in nodes:
        row = slice(*matrix.indptr[node : node + 2])
        given = dict(zip(matrix.indices[row].tolist(), matrix.data[row].tolist(), strict=True))
        senders = heard.indices[slice(*heard.indptr[node : node + 2])].tolist()
        yield _Probe(defense, node, {j: given.get(j, 0.0) for j in senders}, briefings.get(node))


class _Probe:
    """One node's rule, with made-up messages from its real in-neighbours."""

    def __init__(self, defense: Defense, node: int, weights: dict[int, float], briefing: Any) -> None:
        self.defense, self.node, self.weights, self.briefing = defense, node, weights, briefing
        self.heaviest = sorted(weights, key=weights.__getitem__, reverse=True)

    @cached_property
    def memory(self) -> dict[str, torch.Tensor]:
        """The rule's, after the quiet rounds."""
        memory: dict[str, torch.Tensor] = {}
        for round in range(1, QUIET_ROUNDS + 1):
            self._effect(0, 0, round, memory)
            if not memory:
                break
        return memory

    def threshold(self, guess: float) -> float:
        """More adversaries are taken to do no less, so a right guess costs two trials."""
        degree, outvoted_by = len(self.weights), cache(self.outvoted_by)
        if degree == 0:
            return math.inf
        first = int(min(guess, degree))
        if not outvoted_by(first):
            least = bisect.bisect_left(range(degree + 1), True, first + 1, key=outvoted_by)
            return least if least <= degree else math.inf
        if first == 1 or not outvoted_by(first - 1):
            return first
        return bisect.bisect_left(range(first), True, 1, key=outvoted_by)

    def outvoted_by(self, count: int) -> bool:
        def effect(loudness: float) -> float:
            memory = {name: tensor.clone() for name, tensor in self.memory.items()}
            return self._effect(count, loudness, ROUND, memory)

        louder = effect(LOUDER)
        if not math.isfinite(louder):
            return True
        return louder > ROUNDING * LOUDER and louder > GROWTH * effect(LOUD)

    def _effect(self, count: int, loudness: float, round: int, memory: dict[str, torch.Tensor]) -> float:
        """How far from the honest models the node ends up."""
        center, direction, honest = _models(len(self.weights))
        own, *others = honest.clone()
        models = dict(zip(self.weights, others, strict=True))
        for sender in self.heaviest[:count]:
            models[sender] = center + loudness * direction
        if not self.defense.is_built_in():
            reseed_all(round, own.device)  # so that two loudnesses meet the same draws
        return distance(self._run_rule(own, models, center, round, memory), center)

    def _run_rule(
        self,
        own: torch.Tensor,
        models: dict[int, torch.Tensor],
        center: torch.Tensor,
        round: int,
        memory: dict[str, torch.Tensor],
    ) -> torch.Tensor:
        """A model's loss is its distance from the honest ones."""
        received = {sender: {"model": model} for sender, model in models.items()}
        inbox = Inbox({"model": own}, received, self.weights, renormalizes=False)
        context = Context(
            self.node,
            round,
            ROUNDS,
            self.briefing,
            memory=memory,
            loss=lambda model, _: distance(center, model),
        )
        return defend(self.defense, inbox, context).combined["model"]


@lru_cache(maxsize=64)
def _models(degree: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The honest models' centre, the adversaries' direction, and a row for the node and each neighbour."""
    draws = stream(0, "thresholds").standard_normal((degree + 3, WEIGHTS), dtype=np.float32)
    units = torch.from_numpy(draws / np.linalg.norm(draws, axis=1, keepdims=True))
    return units[0], units[1], units[0] + HONEST_NOISE * units[2:]
