"""One question about one network, from a graph or a config, and the nodes that answer it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from dflnet.config.reader import parse_value
from dflnet.config.tree import ConfigNode, blame, tree_of
from dflnet.config.validation import validate
from dflnet.defenses.base import Defense
from dflnet.defenses.thresholds import defended
from dflnet.deferred import nx
from dflnet.errors import InputError, within
from dflnet.kinds import NodeId
from dflnet.placement.base import MAX_HORIZON, Placement, Site, site_of
from dflnet.placement.decoys import select_real
from dflnet.scenario.validation import consulting, seeded
from dflnet.topology.connectivity import connectivity
from dflnet.topology.files import read_graph
from dflnet.topology.indexed import find_nodes

type Source = nx.Graph | str | PathLike[str]
type Strategy = str | Mapping[str, Any] | Placement
type Rule = str | Mapping[str, Any] | Defense


@dataclass(frozen=True)
class Request:
    """What the user asked for. What is None comes from the config, or from the defaults for a graph."""

    strategy: Strategy | None = None
    count: int | None = None
    seed: int | None = None
    horizon: int | None = None
    mixing: str | None = None
    overrides: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Options of `read_graph`."""
    defense: Rule | None = None
    protected: Sequence[NodeId] = ()
    keeps_count: bool = False
    """Whether a number of adversaries that `fixed` gives holds under another strategy too."""

    def __post_init__(self) -> None:
        for name, least in ("count", 1), ("seed", 0), ("horizon", 1):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Integral) or value < least):
                raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
        if self.horizon and self.horizon > MAX_HORIZON:
            raise InputError(f"horizon must be at most {MAX_HORIZON:,} rounds.")

    def adjusted(self, site: Site) -> Site:
        site = replace(site, horizon=int(self.horizon or site.horizon))
        if self.mixing:
            site = replace(site, mixing=self.mixing, weights_of=None)
            site.weights()  # Refuses an unknown or unfit mixing, even for a strategy that ignores it.
        return site


def option_tree(value: Strategy | Rule, option: str) -> ConfigNode:
    """A strategy or a defence as a config would hold it: a name, or a mapping with its settings."""
    if isinstance(value, str) and value.strip():
        return parse_value(value, option)
    return tree_of(value)


@dataclass(frozen=True)
class Case:
    site: Site
    placement: Placement
    count: int
    run_seed: int
    nodes: list[int]
    """In node order. Fewer than `count` if a defence's decoys drew some of the picks."""
    defense: Defense | None
    """None unless one was asked for, or the config has a rule."""

    @property
    def seed(self) -> int:
        return self.run_seed if self.placement.seed is None else self.placement.seed

    @property
    def rule(self) -> list[str]:
        """The kinds of the defence's pre-aggregators, and then its own."""
        steps = (*self.defense.before, self.defense) if self.defense else ()
        return [step.name_of_kind() for step in steps]

    @property
    def graph_notes(self) -> list[str]:
        notes = [*self.site.graph.graph.get("notes", []), connectivity(self.site.graph).note]
        if not self.site.lasting:
            notes.append(
                "Peers are drawn anew in each round, so the scores are for the mean weights and no defence."
            )
        return [note for note in dict.fromkeys(notes) if note]

    @property
    def notes(self) -> list[str]:
        notes = [*self.graph_notes, self.placement.note(self.site)]
        if wasted := self.count - len(self.nodes):
            notes.append(f"{wasted} of the {self.count} picks went to the defence's decoys.")
        return [note for note in notes if note]


def build_case(source: Source, request: Request, strongest_by_default: bool = False) -> Case:
    """With `strongest_by_default`, the strategy may be left out: it is then `cascade` or `capture`."""
    if not isinstance(source, str | PathLike):
        return _from_graph(source, request, strongest_by_default)
    if Path(source).suffix.lower() in (".yaml", ".yml"):
        # Imported here: it loads every kind of every family, and a graph file needs none of them.
        from dflnet.audit.configured import from_config

        return from_config(Path(source), request, strongest_by_default)
    if request.overrides:
        raise InputError("--set changes a config (.yaml), and this is a graph file.")
    return _from_graph(read_graph(source, **request.reading), request, strongest_by_default)


def _from_graph(graph: nx.Graph, request: Request, strongest_by_default: bool) -> Case:
    if not request.strategy and not strongest_by_default:
        raise InputError(f"Choose a strategy with --strategy: {', '.join(Placement.built_in())}.")
    tree = option_tree(request.strategy or ("cascade" if request.defense else "capture"), "--strategy")
    placement = validate(tree, Placement)  # type: ignore[type-abstract]
    count = int(request.count or placement.own_count or 0)
    if count == 0:
        raise InputError("Say how many nodes to choose, with --count.")
    site, seed = request.adjusted(site_of(graph)), int(request.seed or 0)
    size = len(site.ids)
    if count >= size:
        raise InputError(f"count: {count} adversaries leave none of the {size} nodes honest. Use fewer.")
    with within("protected"):
        site = site.protecting(find_nodes(site.ids, request.protected))

    defense, shown = None, site
    if request.defense:
        rule = option_tree(request.defense, "--defense")
        defense = validate(rule, Defense)
        site = defended(site, defense, seed)
        with blame(rule), consulting(defense, ""):
            shown = defense.disguise(site, seed).protecting(site.protected)
    with blame(tree), within(""), seeded(placement, seed if placement.seed is None else placement.seed):
        nodes = select_real(placement, shown, size, count, seed)
    return Case(site, placement, count, seed, nodes, defense)
