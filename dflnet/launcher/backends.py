"""The choice of engine. Each imports its libraries only if it is chosen."""

import typing
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from dflnet.emulator.loop import Snapshot, Step
from dflnet.events import Event
from dflnet.progress import Progress
from dflnet.scenario.scenario import Scenario, Shards


class Backend(typing.Protocol):
    def attempt(self, start: Snapshot | None, opening: list[Event]) -> AbstractContextManager[Iterator[Step]]:
        """Run from `start`, or from the beginning. `opening` is what the exporter must know of the past."""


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
    from dflnet.cluster.connection import connect

    with connect(address, runtime.warm_start) as connection:
        from dflnet.cluster.backend import ActorBackend

        yield ActorBackend(connection, scenario, shards, progress)
