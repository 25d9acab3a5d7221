"""The round loop, the same for both engines."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from dflnet.emulator.engine import Blob, Engine
from dflnet.emulator.fabric import Fabric, change_events, network_after
from dflnet.emulator.ledger import Ledger
from dflnet.emulator.orders import Command, Report, Wiring
from dflnet.emulator.scoring import evaluate
from dflnet.events import CLEAN, AttackStarted, Event, NodeDiverged, RoundFinished
from dflnet.scenario.scenario import Scenario

PHASES = ("compute", "exchange", "evaluate")


@dataclass(frozen=True)
class Snapshot:
    """A run between two rounds. `states` covers the live nodes, and the failed ones that will return."""

    ledger: Ledger
    states: dict[int, Blob]


@dataclass(frozen=True)
class Step:
    """What the loop hands out. Use it before asking for the next: the ledger is the live one."""

    events: list[Event] = field(default_factory=list)
    ledger: Ledger | None = None
    checkpoint: Snapshot | None = None
    models: dict[str, dict[int, Blob]] | None = None
    """By arm and node, after the last round."""


class RoundLoop:
    """Events speak of the scenario's first arm and its clean twin. The ledger covers every arm."""

    def __init__(self, scenario: Scenario, engine: Engine, start: Snapshot | None = None) -> None:
        self._scenario, self._engine = scenario, engine
        self._ledger = start.ledger if start else Ledger.blank(scenario.arms, len(scenario.site.ids))
        self._parked = dict(start.states) if start else {}
        self._network = network_after(scenario, self._ledger.round)
        self._fabric = Fabric(scenario, self._network)
        self._new_wirings: dict[int, Wiring] = {}
        self._last_return = {
            n: r for r, change in sorted(scenario.schedule.items()) for n in change.nodes_returned
        }

    def run(self) -> Iterator[Step]:
        experiment = self._scenario.experiment
        for started in self._engine.start({node: self._parked.pop(node, None) for node in self._fabric.live}):
            yield Step([started])
        # What is left belongs to nodes that are away. Read it now, before its checkpoint is pruned.
        self._parked = {node: partial(bytes, state()) for node, state in self._parked.items()}
        yield Step([self._rewire(self._ledger.round)], self._ledger)

        checkpoints, last_saved = experiment.checkpoints, time.monotonic()
        for round in range(self._ledger.round + 1, experiment.rounds + 1):
            started_at = time.perf_counter()
            before, network_changed = self._fabric, False
            if round in self._scenario.schedule:
                yield Step(self._change_network(round))
                network_changed = not self._fabric.is_cut_like(before)
            reports = self._engine.run_round(self._commands(round, network_changed))
            events = self._record(round, reports)
            yield Step([*events, self._finished(reports, time.perf_counter() - started_at)], self._ledger)

            overdue = time.monotonic() - last_saved > checkpoints.seconds
            if (
                checkpoints.every
                and round < experiment.rounds
                and (round % checkpoints.every == 0 or overdue)
            ):
                yield Step(
                    checkpoint=Snapshot(self._ledger, self._parked | self._engine.states(self._fabric.live))
                )
                last_saved = time.monotonic()
        yield Step(models={arm: self._engine.models(self._fabric.live, arm) for arm in self._scenario.arms})

    def _change_network(self, round: int) -> list[Event]:
        change = self._scenario.schedule[round]
        self._parked |= self._engine.states(
            n for n in change.nodes_failed if self._last_return.get(n, 0) > round
        )
        self._engine.stop(change.nodes_failed)
        started = list(self._engine.start({node: self._parked.pop(node) for node in change.nodes_returned}))
        self._network.apply(change)
        self._fabric = Fabric(self._scenario, self._network)
        return [*change_events(self._scenario, round, change), *started, self._rewire(round)]

    def _rewire(self, round: int) -> Event:
        self._new_wirings = self._fabric.wirings()
        for ledger in self._ledger.arms.values():
            for node, wiring in self._new_wirings.items():
                for sender in wiring.senders:
                    ledger.link(sender, node)  # so that an arc is listed even if it never carries a message
        return self._fabric.event(round)

    def _commands(self, round: int, network_changed: bool) -> dict[int, Command]:
        experiment, ledgers = self._scenario.experiment, self._ledger.arms
        if network_changed and round > 1 and experiment.protocol.tracks_gradients:
            self._ledger.tracker_restarts += 1
        for arm in self._scenario.assaults:
            # Where no adversary can be heard, an attacked arm is the clean one, and is not computed again.
            ledgers[arm].reached |= self._fabric.reach(ledgers[arm].reached | self._attacking(arm, round))
        evaluated = self._is_evaluated(round)
        commands = {}
        for node in self._fabric.live:
            arms = tuple(arm for arm in self._scenario.assaults if node in ledgers[arm].reached)
            bounced = tuple(ledgers[arm].bounced.get(node, 0) for arm in (CLEAN, *arms))
            commands[node] = Command(
                round, self._new_wirings.pop(node, None), network_changed, arms, bounced, evaluated
            )
        return commands

    def _attacking(self, arm: str, round: int) -> frozenset[int]:
        assault = self._scenario.assaults.get(arm)
        return assault.adversaries if assault and round > assault.start_round else frozenset()

    def _is_evaluated(self, round: int) -> bool:
        experiment = self._scenario.experiment
        return round % experiment.evaluation.every == 0 or round == experiment.rounds

    def _record(self, round: int, reports: Mapping[int, Report]) -> list[Event]:
        scenario, first = self._scenario, self._scenario.arms[0]
        events: list[Event] = []
        if first in scenario.assaults and round == scenario.assaults[first].start_round + 1:
            events.append(AttackStarted(round=round))
        for arm, ledger in self._ledger.arms.items():
            ledger.record(
                {node: report.activity[arm] for node, report in reports.items()}, self._attacking(arm, round)
            )
            for node, report in reports.items():
                lost_loss = arm in report.examinations and report.examinations[arm].loss is None
                if (report.activity[arm].diverged or lost_loss) and node not in ledger.diverged:
                    ledger.diverged.add(node)
                    events.append(NodeDiverged(round=round, arm=arm, node=scenario.site.ids[node]))
            if self._is_evaluated(round):
                ledger.evaluated = evaluate(scenario, arm, round, reports, ledger.evaluated)
                if arm == first:
                    events.append(ledger.evaluated)
        self._ledger.round = round
        return sorted(events, key=lambda event: event.event == "evaluated")

    def _finished(self, reports: Mapping[int, Report], seconds: float) -> RoundFinished:
        shown = {arm: self._ledger.arms[arm] for arm in (self._scenario.arms[0], CLEAN)}
        return RoundFinished(
            round=self._ledger.round,
            seconds=seconds,
            phases={
                phase: fmean([r.phases.get(phase, 0) for r in reports.values()] or [0]) for phase in PHASES
            },
            traffic={arm: ledger.traffic() for arm, ledger in shown.items()},
            diverged={arm: len(ledger.diverged) for arm, ledger in shown.items()},
        )
