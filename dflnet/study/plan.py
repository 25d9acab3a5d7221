"""Resolves every trial before any runs, and gathers those that share a clean arm."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from dflnet.attacks.threat import AttackPlan
from dflnet.config.experiment import Experiment
from dflnet.data.base import Data, Dataset
from dflnet.deferred import nx
from dflnet.emulator.live_graph import network_after
from dflnet.errors import InputError
from dflnet.events import CLEAN
from dflnet.models.base import Footprint
from dflnet.placement.base import Site
from dflnet.progress import Progress, silent
from dflnet.scenario.memory_estimate import estimate
from dflnet.scenario.scenario import (
    Scenario,
    Shards,
    build_scenario,
    fit_attack,
    plan_attack,
    surveyed,
)
from dflnet.scenario.validation import data_request, load_data
from dflnet.study.grid import Treatment
from dflnet.study.identity import Contents, data_digest, digest, software
from dflnet.study.results import SweepManifest, TrialEntry
from dflnet.study.sweep_file import SweepFile

_NOT_IN_THE_CLEAN_ARM = ("name", "seed", "adversary", "runtime", "metrics", "checkpoints")


class _Loaded(Dataset):
    """Stands in for a dataset, so that it is read once and not for each seed."""

    data: Any
    digest: str

    def load(self, progress: Progress) -> Data:
        return self.data


@dataclass
class Arm:
    """One computation, and the trials that it answers: several, if placements chose the same nodes."""

    name: str
    attack_plan: AttackPlan | None
    trials: dict[str, Experiment] = field(default_factory=dict)
    reached: float = 1
    """The share of the nodes that compute this arm in the last round."""


@dataclass
class Group:
    """Trials that differ only in their adversary. It keeps no graph or shards: there may be thousands."""

    treatment: Treatment
    seed: int
    loaded: _Loaded
    arms: dict[str, Arm] = field(default_factory=dict)
    fingerprint: str = ""
    clean_bytes: int = 0
    arm_bytes: int = 0
    round_cost: float = 0
    """Of one arm on all nodes, in a unit that serves only to compare groups."""
    live: float = 1
    """The share of the nodes that are alive in the last round."""

    @property
    def experiment(self) -> Experiment:
        return self.treatment.config.experiment.model_copy(update={"seed": self.seed, "adversary": None})

    def build(self) -> tuple[Scenario, Shards, str]:
        """The clean scenario, its shards, and their fingerprint."""
        experiment = self.experiment
        data = experiment.data.model_copy(update={"dataset": self.loaded})
        scenario, shards = build_scenario(experiment.model_copy(update={"data": data}))
        site = scenario.site
        measured = scenario.link_model.measured.digest() if scenario.link_model else ""
        fingerprint = digest(
            site.ids, sorted(site.graph.edges), sorted(scenario.schedule.items()), measured, *shards.rows
        )
        return replace(scenario, experiment=experiment), shards, fingerprint


@dataclass(frozen=True)
class Plan:
    manifest: SweepManifest
    groups: list[Group]
    """Seed by seed, so that a sweep that is cut short has every treatment."""
    notes: list[str]


def plan_sweep(file: SweepFile, treatments: list[Treatment], progress: Progress = silent) -> Plan:
    """Whatever a launch of any trial would refuse, this refuses."""
    planner = Planner(progress)
    wanted = [(treatment, file.seeds or [treatment.config.experiment.seed]) for treatment in treatments]
    entries, groups = planner.plan(wanted)
    manifest = SweepManifest(name=file.name, keys=list(file.vary), trials=list(entries.values()))
    return Plan(manifest, groups, list(planner.notes))


def _refuse(treatment: Treatment, error: InputError) -> None:
    raise error


def _last_components(scenario: Scenario) -> list[set[int]]:
    network = network_after(scenario, scenario.experiment.rounds)
    return list(nx.connected_components(network.graph().subgraph(network.live).to_undirected(as_view=True)))


class Planner:
    """Data, footprints and placements are kept from one `plan` to the next."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._contents = progress, Contents()
        self._software = software()
        self._datasets: dict[tuple[object, ...], _Loaded] = {}
        self._footprints: dict[str, Footprint] = {}
        self._placed: dict[str, AttackPlan | None] = {}
        self.notes: dict[str, None] = {}

    def plan(
        self,
        wanted: Sequence[tuple[Treatment, Sequence[int]]],
        unfit: Callable[[Treatment, InputError], None] = _refuse,
    ) -> tuple[dict[tuple[int, int], TrialEntry], list[Group]]:
        """The entries, in order, by the treatment's position in `wanted` and the seed; and their groups.

        `unfit` hears of each trial that cannot run. If it returns, that trial is left out.
        """
        families: dict[tuple[str, int], list[int]] = {}
        turns: dict[int, int] = {}
        for position, (treatment, seeds) in enumerate(wanted):
            with treatment.blame(seeds[0]):
                settings = self.clean_settings(treatment.config.experiment)
            for seed in seeds:
                families.setdefault((settings, seed), []).append(position)
                turns.setdefault(seed, len(turns))

        groups: list[Group] = []
        entries = {}
        for settings, seed in sorted(families, key=lambda family: turns[family[1]]):
            self._progress("Checking the trials", len(groups), len(families))
            members = {position: wanted[position][0] for position in families[settings, seed]}
            first = next(iter(members.values()))
            group = Group(first, seed, self.load(first.config.experiment))
            for position, entry in self._fill(group, settings, members, unfit):
                entries[position, seed] = entry
            groups.append(group)
        order = sorted(entries, key=lambda at: (at[0], turns[at[1]]))
        return {at: entries[at] for at in order}, groups

    def load(self, experiment: Experiment) -> _Loaded:
        dataset, request = experiment.data.dataset, data_request(experiment)
        key = type(dataset), repr(dataset), request
        if key not in self._datasets:
            data = load_data(dataset, request, self._progress)
            self._datasets[key] = _Loaded(data=data, digest=data_digest(data))
        return self._datasets[key]

    def clean_settings(self, experiment: Experiment) -> str:
        """A digest of all that the clean arm depends on, but for the seed."""
        settings = {key: value for key, value in experiment if key not in _NOT_IN_THE_CLEAN_ARM}
        settings["data"] = {**dict(experiment.data), "dataset": self.load(experiment).digest}
        return digest(self._software, self._contents.of(settings))

    def _fill(
        self,
        group: Group,
        settings: str,
        members: dict[int, Treatment],
        unfit: Callable[[Treatment, InputError], None],
    ) -> Iterator[tuple[int, TrialEntry]]:
        """Give the group its arms. Yields each member's position and entry."""
        try:
            with group.treatment.blame(group.seed):
                scenario, shards, group.fingerprint = group.build()
                self._weigh(group, scenario, shards)
        except InputError as error:
            for treatment in members.values():
                unfit(treatment, error)
            return
        self.notes |= dict.fromkeys(scenario.notes)
        nodes, components = len(scenario.site.ids), _last_components(scenario)
        group.live = sum(map(len, components)) / nodes

        @cache
        def site(start_round: int) -> Site:
            return replace(scenario.site, horizon=scenario.experiment.rounds - start_round)

        for position, treatment in members.items():
            experiment = treatment.config.experiment.model_copy(update={"seed": group.seed})
            adversary = experiment.adversary
            try:
                with treatment.blame(group.seed):
                    attack_plan = self._attack_plan(settings, experiment, site)
                    attack_plan = fit_attack(attack_plan, experiment, shards.data)
                    name = CLEAN if attack_plan is None else self._arm_name(attack_plan)
                    id = digest(settings, group.seed, group.fingerprint, name, self._contents.of(adversary))
            except InputError as error:
                unfit(treatment, error)
                continue
            adversaries = attack_plan.adversaries if attack_plan else ()
            reached = sum(len(each) for each in components if not each.isdisjoint(adversaries)) / nodes
            group.arms.setdefault(name, Arm(name, attack_plan, reached=reached)).trials[id] = experiment
            entry = TrialEntry(
                id=id,
                case=treatment.case,
                seed=group.seed,
                values=treatment.values,
                start_round=attack_plan.start_round if attack_plan else None,
                placement=adversary.placement.name_of_kind() if adversary and attack_plan else None,
                nodes=nodes,
            )
            yield position, entry

    def _attack_plan(
        self, settings: str, experiment: Experiment, site: Callable[[int], Site]
    ) -> AttackPlan | None:
        """A placement may search for long, so trials that differ only in the attack share its answer."""
        adversary = experiment.adversary
        if adversary is None:
            return None
        key = digest(settings, experiment.seed, self._contents.of({**dict(adversary), "attack": None}))
        if key not in self._placed:
            self._placed[key] = plan_attack(experiment, site(adversary.start_round))
        placed = self._placed[key]
        if placed is None:
            return None
        return surveyed(replace(placed, attack=adversary.attack), experiment, site(adversary.start_round))

    def _arm_name(self, attack_plan: AttackPlan) -> str:
        plan = attack_plan
        threat = plan.start_round, plan.stop_round, plan.heard, plan.defends
        return digest(sorted(plan.adversaries), self._contents.of(plan.attack), *threat)

    def _weigh(self, group: Group, scenario: Scenario, shards: Shards) -> None:
        experiment, nodes = scenario.experiment, len(scenario.site.ids)
        training = experiment.training
        key = digest(
            self._contents.of([experiment.model, training, experiment.runtime.deterministic]),
            group.loaded.digest,
        )
        if key not in self._footprints:
            from dflnet.learning.footprint import measure  # last, since importing torch takes longest

            self._footprints[key] = measure(
                experiment.model,
                training,
                shards.sample(),
                scenario.task,
                experiment.runtime.deterministic,
            )
        footprint = self._footprints[key]
        one_more: Any = {"one more": None}  # an estimate only counts the arms
        group.clean_bytes = estimate(scenario, shards, footprint).inline(nodes)
        group.arm_bytes = (
            estimate(replace(scenario, attack_plans=one_more), shards, footprint).inline(nodes)
            - group.clean_bytes
        )
        examples = nodes * training.batch_size * (training.local_steps or 0)
        examples = examples or sum(scenario.shard_sizes) * (training.local_epochs or 1)
        group.round_cost = examples * (footprint.weight_bytes + 50 * footprint.activation_bytes)
