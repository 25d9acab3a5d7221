"""Cuts groups into tasks that fit a worker's memory and leave no core idle."""

import math
from dataclasses import dataclass, replace

from dflnet.config.sections import CheckpointSettings
from dflnet.errors import InputError, SettingError
from dflnet.kinds import user_code
from dflnet.scenario.memory_estimate import gibibytes
from dflnet.study.executor import Capacity
from dflnet.study.job import Job
from dflnet.study.plan import Arm, Group

MAX_ARMS = 32
"""Beyond this, sharing saves under 2% more, while a crash costs ever more."""


@dataclass(frozen=True)
class TaskSpec:
    """Some arms of one group, which become one job."""

    group: Group
    arms: list[Arm]
    crashes: int = 0

    @property
    def size(self) -> int:
        return self.group.clean_bytes + self.group.arm_bytes * sum(bool(arm.attack_plan) for arm in self.arms)

    @property
    def least_size(self) -> int:
        """With one arm."""
        return min(self.size, self.group.clean_bytes + self.group.arm_bytes)

    def cost(self, round: int | None = None) -> float:
        """The work up to and including `round`, by default the last."""
        round = self.group.treatment.config.experiment.rounds if round is None else round
        attacked = sum(
            arm.reached * max(0, round - arm.attack_plan.start_round) for arm in self.arms if arm.attack_plan
        )
        return self.group.round_cost * (self.group.live * round + attacked)

    def split(self, parts: int) -> list[TaskSpec]:
        parts = min(parts, len(self.arms))
        return [replace(self, arms=self.arms[first::parts]) for first in range(parts)]

    def job(self) -> Job:
        scenario, shards, fingerprint = self.group.build()
        if fingerprint != self.group.fingerprint:
            raise InputError("Its graph, failures or shards have changed since the sweep began.")
        trials = [trial for arm in self.arms for trial in arm.trials.values()]
        scenario = replace(
            scenario,
            experiment=scenario.experiment.model_copy(update={"checkpoints": CheckpointSettings(every=0)}),
            attack_plans={arm.name: arm.attack_plan for arm in self.arms if arm.attack_plan},
        )
        return Job(
            scenario,
            shards.rows,
            shards.test_rows,
            [user_code.sources(part) for part in (scenario.experiment, *trials)],
        )


def cut(wholes: list[TaskSpec], capacity: Capacity) -> list[TaskSpec]:
    """Every part of a group computes the clean arm again, so groups are cut no more than they must be."""
    tasks = [part for whole in wholes for part in whole.split(_parts_that_fit(whole, capacity))]
    # The last wave would leave slots idle. Share them out, each to the task with the most arms in a part.
    waves = len(tasks) - len(tasks) % capacity.slots
    last = tasks[waves:]
    parts = [1] * len(last)
    idle = capacity.slots - sum(capacity.width(task.size) for task in last) if last else 0
    for _ in range(idle):
        parts[max(range(len(last)), key=lambda at: len(last[at].arms) / parts[at])] += 1
    tasks[waves:] = [part for task, n in zip(last, parts, strict=True) for part in task.split(n)]
    # Near the end the longest go first, so that the slots finish together.
    end = -2 * capacity.slots
    tasks[end:] = sorted(tasks[end:], key=TaskSpec.cost, reverse=True)
    return tasks


def _parts_that_fit(whole: TaskSpec, capacity: Capacity) -> int:
    group, least = whole.group, whole.least_size
    width = capacity.width(least)
    if width > capacity.widest:
        with group.treatment.blame(group.seed):
            raise SettingError(
                "topology",
                f"a trial needs about {gibibytes(least + capacity.overhead)}, and a worker can have at most "
                f"{gibibytes(capacity.widest * capacity.slot_bytes)}. Use fewer nodes or a smaller model.",
            )
    spare = width * capacity.slot_bytes - capacity.overhead - group.clean_bytes
    return math.ceil(len(whole.arms) / max(1, min(MAX_ARMS, spare // group.arm_bytes)))
