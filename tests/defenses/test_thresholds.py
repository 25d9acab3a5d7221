import math
import random
import statistics

import networkx as nx
import pytest
import torch

import dflnet
from dflnet.defenses.base import Defense, Selector
from dflnet.defenses.thresholds import Thresholds
from tests.support.in_process import run_dflnet
from tests.support.runs import prepare, small
from tests.support.sites import site_of

DEGREES = range(1, 14)
LADDER = nx.DiGraph((j, i) for i in range(14) for j in range(i))  # node i hears i others


def measured(rule, graph):
    site = site_of(graph)
    return Thresholds(Defense.model_validate(rule), 0)(site, range(len(graph))).tolist()


def f(degree, most, tolerance=0.4):
    return min(max(int(tolerance * degree + 1e-9), 1), max(most, 0))


class Neighborly(Selector):
    def accept(self, view):
        limit = 3 * statistics.median(view.distances())
        return [distance <= limit for distance in view.distances()]


class TrimsBySubtraction(Defense):
    """Rounding lets a little of a loud value through."""

    def aggregate(self, view):
        rows = torch.stack([view.own, *view.received])
        if len(rows) < 3:
            return view.mean()
        return (rows.sum(0) - rows.amax(0) - rows.amin(0)) / (len(rows) - 2)


class KnowsTheUsualDistance(Selector):
    def accept(self, view):
        if view.round == 1:
            view.memory["usual"] = torch.tensor(max(view.distances()))
        return [distance <= 5 * view.memory["usual"] for distance in view.distances()]


class TrimsAsBriefed(Defense):
    def brief(self, graph, survey):
        return {node: node % 3 for node in graph}

    def aggregate(self, view):
        nearest = sorted(view.received, key=lambda x: (x - view.own).norm())
        return torch.stack([view.own, *nearest[: max(len(nearest) - view.briefing, 0)]]).mean(0)


class WeightedMedian(Defense):
    def aggregate(self, view):
        values, order = torch.stack([view.own, *view.received]).sort(0)
        mass = torch.tensor([1 - sum(view.weights), *view.weights])[order].cumsum(0)
        return values.gather(0, (mass < 0.5).sum(0, keepdim=True))[0]


@pytest.mark.parametrize(
    ("rule", "closed_form"),
    [
        ("none", lambda d: 1),
        ("median", lambda d: math.ceil((d + 1) / 2)),
        ("trimmed_mean", lambda d: f(d, d // 2) + 1),
        ({"kind": "trimmed_mean", "tolerance": 0.2}, lambda d: f(d, d // 2, 0.2) + 1),
        ("krum", lambda d: f(d, (d - 2) // 2) + 1),
        ("cs_plus", lambda d: 2 * f(d, (d - 1) // 2) + 1),
        ("ubar", lambda d: d),
        ("ios", lambda d: f(d, d - 1) + 1),
        ("nna", lambda d: f(d, d - 1) + 1),
        ("geometric_median", lambda d: d // 2 + 1),
        ("centered_clipping", lambda d: d // 2 + 1),
        ("clipped_gossip", lambda d: math.ceil(2 * d / 5) + 1 if d > 1 else math.inf),
        ({"kind": "median", "before": ["nnm"]}, lambda d: f(d, d // 2) + 1),
        (
            {"kind": "none", "before": ["arc"]},
            lambda d: 2 * f(d, d // 2) * (d + 1 - f(d, d // 2)) // (d + 1) + 1,
        ),
        ("balance", lambda d: math.inf),
        ({"kind": "clipped_gossip", "radius": 500}, lambda d: math.inf),
        (Neighborly(), lambda d: math.ceil(d / 2)),
        (TrimsBySubtraction(), lambda d: min(d, 2)),
        (KnowsTheUsualDistance(), lambda d: math.inf),
        (TrimsAsBriefed(), lambda d: d % 3 + 1 if d % 3 < d else math.inf),
    ],
)
def test_measured_thresholds_equal_the_closed_forms(rule, closed_form):
    assert measured(rule, LADDER) == [math.inf, *map(closed_form, DEGREES)]


def test_nodes_of_one_degree_differ_where_the_rule_goes_by_their_weights():
    # Both hear four. The first gives each 1/5, and the second gives each of its hubs 1/11 and keeps 7/11.
    graph = nx.star_graph(["among leaves", *"abcd"])
    graph.add_edges_from(("among hubs", hub) for hub in range(4))
    graph.add_edges_from((hub, f"{hub}.{leaf}") for hub in range(4) for leaf in range(9))
    thresholds = dict(zip(graph, measured(WeightedMedian(), graph), strict=True))
    assert (thresholds["among leaves"], thresholds["among hubs"]) == (3, math.inf)


def test_a_random_rule_is_measured_the_same_each_time_and_leaves_the_generators_alone():
    class Tosses(Selector):
        def accept(self, view):
            return [random.random() + torch.rand(()) < 0.6 for _ in view.senders]

    first = measured(Tosses(), LADDER)
    of_python, of_torch = random.getstate(), torch.manual_seed(5).get_state()
    assert measured(Tosses(), LADDER) == first
    assert random.getstate() == of_python
    assert torch.equal(torch.get_rng_state(), of_torch)


def test_check_names_the_nodes_at_which_one_adversary_is_enough(tmp_path):
    (tmp_path / "links.csv").write_text("source,target\nAue,Bonn\nBonn,Ems\nEms,Aue\nEms,Ulm\nBonn,Hof\n")
    config = tmp_path / "mine.yaml"
    config.write_text(
        "topology: {kind: file, path: links.csv}\nmodel: mlp\ndefense: median\n"
        "data: {dataset: {kind: tests.support.blobs:Blobs}}\n"
    )
    assert (
        "At 2 of 5 nodes, one adversary is enough to outvote the defence: Hof, Ulm."
        in run_dflnet("check", config)[1]
    )


def test_a_users_rule_is_measured_unless_it_counts_for_itself():
    class Counts(Neighborly):
        def unprotected(self, graph):
            return 3

    counts = [
        prepare(small(defense=rule))[0].unprotected for rule in (Neighborly(), Counts(), "none", "bait")
    ]
    assert counts == [5, 3, 0, 0]


class NeedsTheRealModel(Defense):
    def aggregate(self, view):
        if len(view.own) == 64:
            raise ValueError("not my model")
        return view.mean()


def test_a_rule_that_cannot_be_measured_still_runs_but_cascade_refuses_it(tmp_path):
    config = small(defense=NeedsTheRealModel(), rounds=1)
    assert dflnet.launch(config, tmp_path).summary["unprotected_nodes"] is None
    assert "not my model" in prepare(config)[0].notes[0]
    with pytest.raises(dflnet.InputError, match=r"(?s)made-up models of 64 weights.*not my model"):
        prepare(config | {"adversary": {"count": 1, "placement": "cascade"}})


@pytest.mark.parametrize("rule", ["median", "clipped_gossip", "cs_plus"])
def test_thresholds_that_are_remembered_follow_each_new_link(rule):
    graph, rng = nx.cycle_graph(9), random.Random(0)
    remembering, seen = Thresholds(Defense.model_validate({"kind": rule}), 0), set()
    for link in rng.sample(sorted(nx.non_edges(graph)), 12):
        graph.add_edge(*link)
        found = remembering(site_of(graph.copy()), range(9)).tolist()
        assert found == measured({"kind": rule}, graph.copy())
        seen.add(tuple(found))
    assert len(seen) > 1
