"""The launcher's side of the `actors` engine: it sets the cluster up, and reads the coordinator's steps."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from dflnet.cluster.allocation import UNITS, Allocation, Host, allocate_within_memory
from dflnet.cluster.calls import ACTOR_OPTIONS, POLL_SECONDS, fetch, put, translated, while_ray_lives
from dflnet.cluster.connection import Connection
from dflnet.cluster.control import ConnectionLost, ControlServer
from dflnet.cluster.coordinator import Coordinator, has_blobs
from dflnet.cluster.deployment import Deployment
from dflnet.cluster.hosts import WorkerOptions, open_posts, survey, wait_for_hosts
from dflnet.cluster.private import check_private_ray
from dflnet.emulator.engine import Crash
from dflnet.emulator.loop import Snapshot, Step
from dflnet.errors import SettingError
from dflnet.events import ClusterFound, Event, Notice
from dflnet.kinds import user_code
from dflnet.models.base import Footprint
from dflnet.progress import Progress
from dflnet.scenario.memory_estimate import MemoryEstimate, estimate
from dflnet.scenario.scenario import Scenario, Shards

RESERVATION_SECONDS = 10
SETTLING_SECONDS = 20
UNREAD_STEPS = 64
"""The coordinator waits for a launcher that is this far behind, or unwritten checkpoints would pile up."""


class ActorBackend:
    def __init__(
        self, connection: Connection, scenario: Scenario, shards: Shards, progress: Progress
    ) -> None:
        self._connection, self._scenario, self._shards, self._progress = (
            connection,
            scenario,
            shards,
            progress,
        )
        self._runtime = scenario.experiment.runtime
        self._sources = user_code.sources(scenario.experiment)
        self._last_allocation: Allocation | None = None
        if connection.is_private and self._runtime.hosts > 1:
            raise SettingError(
                "runtime.hosts", "no cluster was found, and a private Ray has one host. Give --address."
            )
        wait_for_hosts(self._runtime, progress)

    @contextmanager
    def attempt(self, start: Snapshot | None, opening: list[Event]) -> Iterator[Iterator[Step]]:
        """Every attempt looks at the cluster anew, since a crash may have taken a host."""
        with ExitStack() as cleanup:
            yield self._steps(start, opening, cleanup)

    def _steps(self, start: Snapshot | None, opening: list[Event], cleanup: ExitStack) -> Iterator[Step]:
        runtime, nodes = self._runtime, len(self._scenario.site.ids)
        self._progress("Looking at the hosts")
        began = time.monotonic()
        posts = open_posts(
            not self._connection.is_private, self._connection.needs_warm_parents, runtime.start_timeout
        )
        for post in posts.values():
            if post.agent:
                cleanup.callback(while_ray_lives, ray.kill, post.agent)
        here = posts[ray.get_runtime_context().get_node_id()].options
        self._line = ControlServer(ray.util.get_node_ip_address(), runtime.node_timeout)
        cleanup.callback(self._line.close)
        placed = ray.remote(**ACTOR_OPTIONS)(Coordinator).options(**here)
        coordinator = placed.remote(self._sources, self._line.number, runtime.node_timeout)
        cleanup.callback(while_ray_lives, ray.kill, coordinator)  # the nodes are its own, and end with it

        hosts = survey(posts, runtime.gpus_per_node != 0, runtime.start_timeout)
        worker_seconds = time.monotonic() - began
        yield Step(
            [ClusterFound(description=self._connection.description, hosts=[host.name for host in hosts])]
        )
        needs = estimate(self._scenario, self._shards, self._footprint(coordinator, worker_seconds))
        allocation = self._allocate(hosts, posts, needs)
        yield Step([Notice(text=note) for note in allocation.notes])

        if self._shards.test_rows:
            tests = [put(self._shards.test_of(node)) for node in range(nodes)]
        else:
            tests = [put(self._shards.data.test)] * nodes
        deployment = Deployment(
            options=_node_options(allocation, posts, cleanup),
            shards=[put(self._shards.of(node)) for node in range(nodes)],
            tests=tests,
            cuda=allocation.cuda,
            sources=self._sources,
            worker_seconds=worker_seconds,
        )
        if start:
            states = {
                n: partial(fetch, put(state()), runtime.start_timeout) for n, state in start.states.items()
            }
            start = Snapshot(start.stats, dict(states))
        run = coordinator.run.options(_generator_backpressure_num_objects=UNREAD_STEPS)
        yield from self._read(run.remote(self._scenario, deployment, start, opening))

    def _allocate(
        self, hosts: list[Host], posts: dict[str, WorkerOptions], needs: MemoryEstimate
    ) -> Allocation:
        """After a crash the nodes keep their kind of device if they can, since bits differ between kinds.

        The last attempt's processes take a moment to give their memory back.
        """
        runtime, last = self._runtime, self._last_allocation
        request = 0 if last and not last.share_units else runtime.gpus_per_node
        deadline = time.monotonic() + (SETTLING_SECONDS if last else 0)
        while True:
            settled = time.monotonic() >= deadline
            try:
                allocation = allocate_within_memory(hosts, len(self._scenario.site.ids), request, needs)
            except SettingError:
                if settled:
                    raise
            else:
                if settled or (last and allocation.cuda == last.cuda):
                    self._last_allocation = allocation
                    return allocation
            time.sleep(1)
            hosts = survey(posts, request != 0, runtime.start_timeout)

    def _footprint(self, coordinator: Any, worker_seconds: float) -> Footprint:
        call = coordinator.measure.remote(
            self._scenario.experiment, self._shards.sample(), self._scenario.task
        )
        if not self._wait(call, self._runtime.start_timeout, grace=worker_seconds):
            raise Crash(None, "The model hangs on its first batch (runtime.start_timeout).")
        with translated(None, "The coordinator"):
            return ray.get(call)

    def _wait(self, call: Any, limit: float = math.inf, grace: float = 0) -> bool:
        """Whether the call has answered within `limit`. Meanwhile the coordinator's heart must beat."""
        patience, waited, silent = self._runtime.node_timeout, 0.0, 0.0
        # Polls are counted, not timed, so that a pause of this process is no fault of the coordinator's.
        while waited < limit:
            check_private_ray()
            has_answered = bool(ray.wait([call], timeout=POLL_SECONDS)[0])
            waited += POLL_SECONDS
            silent = 0 if self._hears_heartbeat() else silent + POLL_SECONDS
            if has_answered:
                return True
            if silent >= patience + grace:
                raise Crash(
                    None, f"The coordinator has not answered for {patience:g} s (runtime.node_timeout)."
                )
        return False

    def _hears_heartbeat(self) -> bool:
        """Dialling counts as the first."""
        before = dict(self._line.last_heard)
        self._line.admit()
        with suppress(ConnectionLost):  # Ray will say why
            list(self._line.hear())
        return self._line.last_heard != before

    def _read(self, stream: Any) -> Iterator[Step]:
        while True:
            self._wait(stream)
            with translated(None, "The coordinator"):
                if (reference := next(stream, None)) is None:
                    return
                step = ray.get(reference)
            yield step
            if has_blobs(step):
                with suppress(ConnectionLost):  # the stream tells of a death
                    self._line.send(0, None)


def _node_options(
    allocation: Allocation, posts: dict[str, WorkerOptions], cleanup: ExitStack
) -> list[dict[str, Any]]:
    options = [dict(posts[group.host.id].options) for group in allocation.groups]
    if allocation.share_units:
        # Left to itself, Ray fills one device before the next. A bundle for each device keeps them even.
        # The extra half unit survives Ray's rounding down.
        reservation = ray.util.placement_group(
            [{"GPU": min(1, (group.reserved_units + 0.5) / UNITS)} for group in allocation.groups],
            bundle_label_selector=[{"ray.io/node-id": group.host.id} for group in allocation.groups],
        )
        cleanup.callback(while_ray_lives, _release, reservation)
        if not reservation.wait(RESERVATION_SECONDS):
            raise SettingError(
                "runtime.gpus_per_node",
                "Ray cannot reserve the GPUs: other jobs hold parts of them. Wait for those, or ask for less.",
            )
        for bundle, option in enumerate(options):
            option["num_gpus"] = allocation.share_units / UNITS
            option["scheduling_strategy"] = PlacementGroupSchedulingStrategy(reservation, bundle)
    return [
        option for option, group in zip(options, allocation.groups, strict=True) for _ in range(group.nodes)
    ]


def _release(reservation: Any) -> None:
    """Wait until Ray counts the GPUs as free again, or the next attempt would find them taken."""
    held = sum(bundle["GPU"] for bundle in reservation.bundle_specs) if reservation.wait(0.1) else 0
    expected = ray.available_resources().get("GPU", 0) + held - 0.01
    ray.util.remove_placement_group(reservation)
    deadline = time.monotonic() + 3
    while ray.available_resources().get("GPU", 0) < expected and time.monotonic() < deadline:
        time.sleep(0.05)
