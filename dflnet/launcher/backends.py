"""The choice of engine. Each imports its libraries only if it is chosen."""

import typing
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from dflnet.cluster.connection import connect, preparing
from dflnet.config.sections import Runtime
from dflnet.emulator.loop import Snapshot, Step
from dflnet.events import Event
from dflnet.progress import Progress
from dflnet.scenario.scenario import Scenario, Shards


class Backend(typing.Protocol):
    def attempt(self, start: Snapshot | None, opening: list[Event]) -> AbstractContextManager[Iterator[Step]]:
        """Run from `start`, or from the beginning. `opening` is what the exporter must know of the past."""


def warming_up(runtime: Runtime, address: str | None) -> AbstractContextManager[None]:
    """Around the work before `open_backend`, during which the actors' libraries can load on another core."""
    return preparing(address) if runtime.engine == "actors" and runtime.warm_start else nullcontext()


@contextmanager
def open_backend(
    scenario: Scenario, shards: Shards, address: str | None, progress: Progress
) -> Iterator[Backend]:
    runtime = scenario.experiment.runtime
    if runtime.engine == "inline":
        progress("Loading torch")
        from dflnet.launcher.inline import InlineBackend

        yield InlineBackend(scenario, shards)
        return

    progress("Starting Ray")
    with connect(address, runtime.warm_start) as connection:
        from dflnet.cluster.backend import ActorBackend

        yield ActorBackend(connection, scenario, shards, progress)
