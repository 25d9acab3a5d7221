"""The `actors` engine: one Ray actor for each node. It runs inside the coordinator."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import ray

from dflnet.cluster.calls import ACTOR_OPTIONS, POLL_SECONDS, Pulse, fetch, translated
from dflnet.cluster.deployment import Deployment
from dflnet.cluster.mesh import Peer
from dflnet.cluster.node import NodeActor
from dflnet.emulator.engine import Accident, Blob
from dflnet.emulator.orders import Command, NodeSpec, Report
from dflnet.events import NodeStarted
from dflnet.kinds import NodeId
from dflnet.scenario.scenario import Scenario


class ActorEngine:
    def __init__(self, scenario: Scenario, deployment: Deployment) -> None:
        self._scenario, self._deployment = scenario, deployment
        self._runtime = scenario.experiment.runtime
        self._actor_class = ray.remote(**ACTOR_OPTIONS)(NodeActor)
        self._actors: dict[int, Any] = {}
        self._peers: dict[int, Peer] = {}
        self._secret = secrets.token_bytes(32)

    def start(self, states: Mapping[int, Blob | None]) -> Iterator[NodeStarted]:
        deployment, starting = self._deployment, {}
        for index, state in states.items():
            actor = self._actors[index] = self._actor_class.options(**deployment.options[index]).remote(
                deployment.sources, self._secret
            )
            spec, shard = NodeSpec.of(self._scenario, index), deployment.shards[index]
            starting[actor.start.remote(spec, shard, deployment.test, deployment.cuda, state and state())] = (
                index
            )
        while starting:
            ready, _ = ray.wait(list(starting), timeout=self._runtime.start_timeout)
            call = ready[0] if ready else next(iter(starting))
            index = starting.pop(call)
            node, who = self._name(index)
            if not ready:
                raise Accident(
                    node,
                    f"{who} did not start within {self._runtime.start_timeout:g} s (runtime.start_timeout).",
                )
            with translated(node, who):
                started, self._peers[index] = ray.get(call)
            yield started.model_copy(update={"gpu_share": deployment.options[index].get("num_gpus", 0)})

    def stop(self, nodes: Iterable[int]) -> None:
        for index in nodes:
            ray.kill(self._actors.pop(index))

    def run_round(self, commands: Mapping[int, Command]) -> dict[int, Report]:
        calls = {}
        for index, command in commands.items():
            neighbors = command.wiring and [self._peers[other] for other in command.wiring.receivers]
            calls[index] = self._actors[index].run_round.remote(command, neighbors)
        return self._gather(calls, read=True)

    def states(self, nodes: Iterable[int]) -> dict[int, Blob]:
        return self._blobs({index: self._actors[index].state.remote() for index in nodes})

    def models(self, nodes: Iterable[int], arm: str) -> dict[int, Blob]:
        return self._blobs({index: self._actors[index].model.remote(arm) for index in nodes})

    def _blobs(self, calls: Mapping[int, ray.ObjectRef]) -> dict[int, Blob]:
        self._gather(calls, read=False)
        return {index: partial(fetch, call, self._runtime.start_timeout) for index, call in calls.items()}

    def _gather(self, calls: Mapping[int, ray.ObjectRef], read: bool) -> dict[int, Any]:
        pending, results = {call: index for index, call in calls.items()}, dict.fromkeys(calls)
        pulse = Pulse(self._actors, self._runtime.node_timeout, self._name)
        deadline = time.monotonic() + self._runtime.round_timeout
        while pending:
            ready, late = ray.wait(
                list(pending), num_returns=len(pending), timeout=POLL_SECONDS, fetch_local=read
            )
            for call in ready:
                index = pending.pop(call)
                if read:
                    with translated(*self._name(index)):
                        results[index] = ray.get(call)
            if late:
                self._look_for_trouble(pulse, list(pending.values()), deadline)
        return results

    def _look_for_trouble(self, pulse: Pulse[int], pending: list[int], deadline: float) -> None:
        pulse.check()
        working = [index for index in pending if pulse.answers.get(index) is None]
        node, who = self._name((working or pending)[0])
        if not working and pulse.unchanged_for > (limit := self._runtime.node_timeout):
            raise Accident(
                node,
                f"{who} has waited for messages, and none has moved, for {limit:g} s (runtime.node_timeout).",
            )
        if time.monotonic() > deadline:
            limit = self._runtime.round_timeout
            raise Accident(
                node, f"{who} did not finish its round within {limit:g} s (runtime.round_timeout)."
            )

    def _name(self, index: int) -> tuple[NodeId, str]:
        node = self._scenario.site.ids[index]
        return node, f"Node {node!r}"
