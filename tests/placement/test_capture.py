from dataclasses import replace
from itertools import combinations
from statistics import fmean

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflnet.errors import SettingError
from dflnet.placement import capture_search
from dflnet.placement.absorption import Absorption
from dflnet.placement.capture import capture_ceiling, most_dangerous
from dflnet.placement.failure_draws import failing_walk, survivors
from dflnet.placement.scores import capture_score, exposure
from tests.support.sites import literal_capture, pick, site_of, sites, small_case


def optimum(site, count):
    return max(map(literal_capture(site), combinations(site.graph, count)))


@given(sites(most=40), st.integers(1, 3))
def test_the_score_equals_its_definition(site, count):
    nodes = pick("random", site, count)
    assert capture_score(site, nodes) == pytest.approx(literal_capture(site)(nodes), abs=1e-12)


def test_exposure_follows_the_arcs():
    # Node 1 is at 1/2, then 3/4. Node 2 is at 0, then 1/4. Nothing flows back.
    chain = site_of(nx.path_graph(3, nx.DiGraph), horizon=2)
    assert exposure(chain, [0]) == pytest.approx([1, 5 / 8, 1 / 8])
    assert exposure(chain, [2]) == pytest.approx([0, 0, 1])


@pytest.mark.parametrize("exhaustive", [True, False])
@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (nx.path_graph(9), [4]),
        (nx.path_graph(10), [2, 7]),
        (nx.path_graph(6, nx.DiGraph), [0]),
        (nx.disjoint_union(nx.star_graph(3), nx.star_graph(3)), [0, 4]),
        (nx.complete_graph(6), [0, 1, 2]),
    ],
)
def test_capture_on_graphs_whose_answer_is_known(graph, expected, exhaustive):
    assert sorted(pick("capture", graph, len(expected), exhaustive=exhaustive)) == expected


@given(sites(), st.integers(0, 2), st.sampled_from([(0, 0), (0.3, 0.2)]))
def test_gains_are_exact_and_never_above_their_bounds(site, count, failures):
    walk = failing_walk(site, site.horizon, failures, 4, np.random.default_rng(0))
    state, others = Absorption(walk, range(count)), np.arange(count, walk.size)
    totals = walk.totals(np.array([[*range(count), node] for node in others]))
    assert state.total + state.gains(others) == pytest.approx(totals)
    assert (state.bounds()[others] >= state.gains(others) - 1e-9).all()


@given(sites(most=10), st.integers(1, 3))
def test_enumeration_finds_the_optimum_and_the_bound_is_never_below_it(site, count):
    best = optimum(site, count)
    assert capture_score(site, pick("capture", site, count)) == pytest.approx(best, abs=1e-9)
    assert capture_ceiling(site, count) == (pytest.approx(best, abs=1e-9), True)
    bound, exact = capture_ceiling(site, count, exhaustive=False)
    assert best - 1e-9 <= bound <= 1
    if exact:
        assert capture_score(site, pick("capture", site, count, exhaustive=False)) == pytest.approx(best)


def test_the_search_comes_near_the_brute_force_optimum_on_fifty_graphs():
    ratios = []
    for site, count in map(small_case, range(50)):
        chosen = pick("capture", site, count, exhaustive=False)
        ratios.append(capture_score(site, chosen) / optimum(site, count))
    assert fmean(ratios) >= 0.99
    assert min(ratios) >= 0.9


def test_the_bound_holds_when_the_budgets_run_out_as_on_a_large_graph(monkeypatch):
    for budget in "GREEDY_WORK", "EXCHANGE_WORK", "LOOK_WORK", "RESTART_WORK":
        monkeypatch.setattr(capture_search, budget, 0)
    monkeypatch.setattr(capture_search, "BATCH", 1)
    for site, count in map(small_case, range(15)):
        assert capture_ceiling(site, count, exhaustive=False)[0] >= optimum(site, count) - 1e-9


def test_skipping_candidates_loses_none_of_the_best():
    site = site_of(nx.barabasi_albert_graph(120, 2, seed=2))
    score = literal_capture(site)
    worst = sorted(((node, score([node])) for node in site.graph), key=lambda pair: -pair[1])[:5]
    assert most_dangerous(site, 5) == [(node, pytest.approx(value)) for node, value in worst]
    assert pick("capture", site, 1, exhaustive=False) == [worst[0][0]]


def test_a_horizon_that_would_not_fit_in_memory_is_refused_with_the_mend():
    with pytest.raises(SettingError, match=r"horizon: .*Use at most 50,000"):
        pick("capture", site_of(nx.cycle_graph(1000), horizon=60_000), 2)


def test_imagined_failures_have_the_stated_rates_and_spare_no_node():
    rng = np.random.default_rng(0)
    alive = survivors(400, 0.3, 100, rng)
    assert set(alive.sum(axis=0)) == {70}
    assert (alive[:, :-1] & alive[:, 1:]).mean() == pytest.approx(0.49, abs=0.01)
    assert survivors(5000, 0.02, 10, rng).mean() == pytest.approx(0.98, abs=0.003)


def test_the_planned_total_is_the_mean_over_all_ways_to_fail():
    site, (node, link) = site_of(nx.path_graph(3), horizon=5), (0.2, 0.3)
    expected = 0
    for a, b, c, left, right in np.ndindex(2, 2, 2, 2, 2):
        chance = np.prod(np.where([a, b, c], 1 - node, node)) * np.prod(
            np.where([left, right], 1 - link, link)
        )
        graph = nx.empty_graph(3)
        graph.add_edges_from([(0, 1)] * (a & b & left) + [(1, 2)] * (b & c & right))
        expected += chance * a * 5 * (1 + 2 * literal_capture(replace(site, graph=graph))([0]))
    walk = failing_walk(site, 5, (node, link), 1000, np.random.default_rng(0))
    assert Absorption(walk, [0]).total == pytest.approx(expected, rel=0.02)


def test_planning_for_failures_leaves_a_fragile_part_for_a_sturdy_one():
    # A binary tree of 15 holds more than a clique of 8 does, until links start to break.
    site = site_of(nx.disjoint_union(nx.balanced_tree(2, 3), nx.complete_graph(8)), horizon=200)
    assert pick("capture", site, 1) == [0]
    assert pick("capture", site, 1, link_failure=0.4)[0] >= 15
    assert pick("capture", site, 1, preset="high")[0] >= 15
