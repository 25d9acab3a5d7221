"""The coordinator actor: it drives the rounds and exports the metrics."""

from collections import deque
from collections.abc import Iterator

from dflnet.cluster.control import ControlAddress, ControlClient
from dflnet.cluster.deployment import Deployment
from dflnet.config.experiment import Experiment
from dflnet.data.base import Examples
from dflnet.emulator.exporting import exporting
from dflnet.emulator.loop import RoundLoop, Snapshot, Step
from dflnet.events import Event
from dflnet.kinds import user_code
from dflnet.learning.task import Task
from dflnet.models.base import Footprint
from dflnet.scenario.scenario import Scenario


def has_blobs(step: Step) -> bool:
    return step.checkpoint is not None or step.models is not None


class Coordinator:
    """Its methods import what needs torch, so that the launcher can name this class without that cost."""

    def __init__(self, sources: dict[str, str], launcher: ControlAddress, timeout: float) -> None:
        self._line = ControlClient(launcher, 0, timeout, lambda: None)  # first, for its heartbeats
        user_code.install(sources)
        self._held: deque[Step] = deque()

    def measure(self, experiment: Experiment, sample: Examples, task: Task) -> Footprint:
        from dflnet.learning.footprint import measure

        return measure(experiment.model, experiment.training, sample, task, experiment.runtime.deterministic)

    def run(
        self, scenario: Scenario, deployment: Deployment, start: Snapshot | None, opening: list[Event]
    ) -> Iterator[Step]:
        from dflnet.cluster.engine import ActorEngine

        # Kept, because Ray ends the nodes with their last handle, and they should outlast an error's report.
        self._engine = ActorEngine(scenario, deployment)
        steps = RoundLoop(scenario, self._engine, start).run()
        for step in exporting(steps, scenario.experiment.metrics, opening):
            while self._held and self._line.has_item():  # the launcher has read the oldest one's blobs
                self._line.receive()
                self._held.popleft()
            if has_blobs(step):
                # Ray does not count a reference inside a yielded value until the caller has heard of that
                # value. Dropped here before then, its bytes would be freed.
                self._held.append(step)
            yield step
