"""The `actors` engine: one Ray actor for each node. It runs inside the coordinator."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import ray

from dflnet.cluster.calls import ACTOR_OPTIONS, POLL_SECONDS, fetch, translated
from dflnet.cluster.control import ConnectionLost, ControlServer, Heartbeat
from dflnet.cluster.deployment import Deployment
from dflnet.cluster.mesh import Peer
from dflnet.cluster.node import NodeActor
from dflnet.cluster.watchdog import StartWatchdog, Watchdog
from dflnet.emulator.commands import Command, NodeReport, NodeSpec
from dflnet.emulator.engine import Blob, Crash
from dflnet.events import NodeStarted
from dflnet.kinds import NodeId
from dflnet.scenario.scenario import Scenario

_START_POLL_SECONDS = 0.2


class ActorEngine:
    def __init__(self, scenario: Scenario, deployment: Deployment) -> None:
        self._scenario, self._deployment = scenario, deployment
        self._runtime = scenario.experiment.runtime
        self._actor_class = ray.remote(**ACTOR_OPTIONS)(NodeActor)
        self._lines = ControlServer(ray.util.get_node_ip_address(), self._runtime.node_timeout)
        self._actors: dict[int, Any] = {}
        self._peers: dict[int, Peer] = {}
        self._serving: dict[int, ray.ObjectRef] = {}

    def start(self, states: Mapping[int, Blob | None]) -> Iterator[NodeStarted]:
        deployment, starting = self._deployment, {}
        for index, state in states.items():
            placed = self._actor_class.options(**deployment.options[index])
            actor = placed.remote(deployment.sources, self._lines.number, index, self._runtime.node_timeout)
            self._actors[index] = actor
            spec, shard = NodeSpec.of(self._scenario, index), deployment.shards[index]
            saved = state and state()
            call = actor.start.remote(spec, shard, deployment.tests[index], deployment.cuda, saved)
            starting[call] = index
        watchdog = StartWatchdog(self._runtime, self._lines.last_heard, self._name, deployment.worker_seconds)
        while starting:
            ready, _ = ray.wait(list(starting), num_returns=len(starting), timeout=_START_POLL_SECONDS)
            self._lines.admit()
            for call in ready:
                index = starting.pop(call)
                with translated(*self._name(index)):
                    started, self._peers[index] = ray.get(call)
                self._serve(index)
                yield started.model_copy(update={"gpu_share": deployment.options[index].get("num_gpus", 0)})
            with self._noticing_deaths():
                list(self._hear(watchdog))
            watchdog.check(starting.values())

    def stop(self, nodes: Iterable[int]) -> None:
        for index in nodes:
            ray.kill(self._actors.pop(index))
            self._serving.pop(index, None)
            self._lines.detach(index)

    def run_round(self, commands: Mapping[int, Command]) -> dict[int, NodeReport]:
        reports: dict[int, NodeReport] = {}
        pending, watchdog = set(commands), self._watchdog()
        with self._noticing_deaths():
            for index, command in commands.items():
                self._serve(index)
                neighbors = command.neighbors and {to: self._peers[to] for to in command.neighbors.receivers}
                self._lines.send(index, (command, neighbors), plain=neighbors is None)
            while pending:
                # The round needs every report. Read in bulk, each costs a fraction of a wake-up of its own.
                self._lines.wait_for(max(pending), POLL_SECONDS)
                for index, report in self._hear(watchdog):
                    reports[index] = report
                    pending.remove(index)
                watchdog.check(pending)
        return {index: reports[index] for index in commands}

    def states(self, nodes: Iterable[int]) -> dict[int, Blob]:
        return self._blobs({index: self._actors[index].state.remote() for index in nodes})

    def models(self, nodes: Iterable[int], arm: str) -> dict[int, Blob]:
        return self._blobs({index: self._actors[index].model.remote(arm) for index in nodes})

    def _serve(self, index: int) -> None:
        if index not in self._serving:
            self._serving[index] = self._actors[index].serve.remote()

    def _blobs(self, calls: Mapping[int, ray.ObjectRef]) -> dict[int, Blob]:
        """Waits until the bytes exist, without reading them."""
        pending, watchdog = {call: index for index, call in calls.items()}, self._watchdog()
        with self._noticing_deaths():
            for index in calls:
                if self._serving.pop(index, None):
                    self._lines.send(index, None)
            while pending:
                _, late = ray.wait(
                    list(pending), num_returns=len(pending), timeout=POLL_SECONDS, fetch_local=False
                )
                pending = {call: pending[call] for call in late}
                list(self._hear(watchdog))
                watchdog.check(pending.values())
        return {index: partial(fetch, call, self._runtime.start_timeout) for index, call in calls.items()}

    def _hear(self, watchdog: Watchdog) -> Iterator[tuple[int, NodeReport]]:
        for index, item in self._lines.hear():
            if isinstance(item, Exception):
                raise item
            if isinstance(item, Heartbeat):
                watchdog.note(index, item.activity)
            else:
                yield index, item

    @contextmanager
    def _noticing_deaths(self) -> Iterator[None]:
        try:
            yield
        except ConnectionLost as down:
            node, who = self._name(down.index)
            if down.index in self._serving:  # Ray may know why, as when the host ran out of memory
                with translated(node, who), suppress(ray.exceptions.GetTimeoutError):
                    ray.get(self._serving[down.index], timeout=2)
            raise Crash(node, f"{who} died, or cannot be reached.") from None

    def _watchdog(self) -> Watchdog:
        return Watchdog(self._runtime, self._lines.last_heard, self._name)

    def _name(self, index: int) -> tuple[NodeId, str]:
        node = self._scenario.site.ids[index]
        return node, f"Node {node!r}"
