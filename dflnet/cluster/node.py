"""A node as a Ray actor. It carries the node's bytes, and knows only its out-neighbours' handles."""

import os
import queue
import socket
import time
from contextlib import ExitStack
from typing import Any

import numpy as np
import ray
import torch

from dflnet.data.base import Examples
from dflnet.emulator.node import Node, Outgoing
from dflnet.emulator.orders import Command, NodeSpec, Report
from dflnet.events import NodeStarted
from dflnet.kinds import user_code
from dflnet.learning.repeatable import repeatable

# Ray sends smaller values inside the call itself. Larger ones go into shared memory, once for all receivers.
_INLINE_BYTES = 100 * 1024


class NodeActor:
    """One thread works. A second takes messages and answers the coordinator's pings meanwhile."""

    def __init__(self, sources: dict[str, str]) -> None:
        user_code.install(sources)
        self._mailbox: queue.SimpleQueue[dict[str, bytes | np.ndarray]] = queue.SimpleQueue()
        self._neighbors: dict[int, Any] = {}
        self._deliveries: list[tuple[int, ray.ObjectRef]] = []
        self._waiting = False
        self._settings = ExitStack()

    def start(
        self, spec: NodeSpec, shard: Examples, test: Examples, cuda: bool, state: bytes | None
    ) -> NodeStarted:
        device = torch.device("cuda" if cuda else "cpu")
        self._settings.enter_context(repeatable(device))  # for the life of the process
        self._node = Node(spec, shard, test, device, state)
        gpus = ray.get_runtime_context().get_accelerator_ids().get("GPU")
        return NodeStarted(
            node=spec.name, host=socket.gethostname(), pid=os.getpid(), gpu=gpus[0] if gpus else None
        )

    def run_round(self, command: Command, neighbors: dict[int, Any] | None) -> Report:
        if neighbors is not None:
            self._neighbors = neighbors
        self._deliveries = []
        node, exchange_seconds = self._node, 0.0
        outgoing = node.begin(command)
        while outgoing:
            started = time.perf_counter()
            self._send(outgoing)
            self._waiting = True
            while node.waiting:
                for arm, data in self._mailbox.get().items():
                    node.receive(arm, data)
            self._waiting = False
            exchange_seconds += time.perf_counter() - started
            outgoing = node.advance()
        report = node.finish()
        report.phases["exchange"] = exchange_seconds
        return report

    @ray.method(concurrency_group="door")
    def deliver(self, **messages: bytes | np.ndarray) -> None:
        self._mailbox.put(messages)

    @ray.method(concurrency_group="door")
    def ping(self) -> tuple[bool, list[int]]:
        """Whether the node only waits for others, and the neighbours that its messages failed to reach."""
        return self._waiting, [neighbor for neighbor, delivery in self._deliveries if _has_failed(delivery)]

    def state(self) -> bytes:
        return self._node.state()

    def model(self, arm: str) -> bytes:
        return self._node.model(arm)

    def _send(self, outgoing: Outgoing) -> None:
        messages = {
            arm: data if len(data) < _INLINE_BYTES else ray.put(np.frombuffer(data, np.uint8))
            for arm, data in outgoing.items()
        }
        self._deliveries += [
            (index, actor.deliver.remote(**messages)) for index, actor in self._neighbors.items()
        ]


def _has_failed(call: ray.ObjectRef) -> bool:
    try:
        ray.get(call, timeout=0)
    except ray.exceptions.RayError as error:
        return not isinstance(error, ray.exceptions.GetTimeoutError)
    return False
