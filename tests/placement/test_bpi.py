from itertools import combinations
from statistics import fmean

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflnet.placement.scores import bpi_score
from tests.support.sites import literal_bpi, pick, site_of, sites, small_case


@given(sites(most=40), st.integers(1, 3))
def test_the_score_equals_its_definition(site, count):
    nodes = pick("random", site, count)
    assert bpi_score(site, nodes) == pytest.approx(literal_bpi(site)(nodes), abs=1e-12)


def test_on_a_complete_graph_each_round_adds_the_adversaries_share():
    assert bpi_score(site_of(nx.complete_graph(10), horizon=7), [2, 5, 6]) == pytest.approx(7 * 0.3)


@pytest.mark.parametrize(
    ("kind", "graph", "expected"),
    [
        ("greedy_bpi", nx.path_graph(5), [2]),
        ("greedy_bpi", nx.cycle_graph(12), [0, 6, 3, 9]),
        ("greedy_bpi", nx.DiGraph([(0, 1), (2, 0), (2, 1)]), [2]),
        ("swap_bpi", nx.disjoint_union(nx.star_graph(3), nx.star_graph(3)), [0, 4]),
        ("min_bpi", nx.path_graph(8), [0, 1, 2]),
    ],
)
def test_the_searches_on_graphs_whose_answer_is_known(kind, graph, expected):
    assert pick(kind, graph, len(expected)) == expected


@given(sites(), st.integers(1, 3))
def test_greedy_adds_the_first_best_node_each_time(site, count):
    score, chosen = literal_bpi(site), pick("greedy_bpi", site, count)
    for step, node in enumerate(chosen):
        options = {r: score([*chosen[:step], r]) for r in site.graph if r not in chosen[:step]}
        assert node == next(r for r in options if options[r] > max(options.values()) - 1e-9)


@given(sites(), st.integers(1, 3), st.sampled_from([("swap_bpi", 1), ("min_bpi", -1)]))
def test_no_exchange_improves_the_result(site, count, search):
    kind, sign = search
    score, chosen = literal_bpi(site), set(pick(kind, site, count))
    exchanged = [chosen ^ {out, new} for out in chosen for new in set(site.graph) - chosen]
    assert max(sign * score(other) for other in exchanged) <= sign * score(chosen) + 1e-7


@pytest.mark.parametrize("directed", [False, True])
def test_the_diagonal_is_right_across_blocks_of_columns(directed):
    site = site_of(nx.fast_gnp_random_graph(600, 0.01, seed=1, directed=directed), "uniform", horizon=5)
    score = literal_bpi(site)
    assert pick("greedy_bpi", site, 1) == [max(site.graph, key=lambda node: score([node]))]


def test_a_strategys_own_horizon_replaces_the_runs():
    tree = nx.barabasi_albert_graph(30, 1, seed=0)
    short = pick("swap_bpi", site_of(tree, horizon=1), 4)
    assert pick("swap_bpi", site_of(tree, horizon=200), 4, horizon=1) == short
    assert pick("swap_bpi", site_of(tree, horizon=200), 4) != short


def test_swap_comes_near_the_brute_force_optimum_on_fifty_graphs():
    ratios = []
    for site, count in map(small_case, range(50)):
        score = literal_bpi(site)
        ratios.append(score(pick("swap_bpi", site, count)) / max(map(score, combinations(site.graph, count))))
    assert fmean(ratios) >= 0.99
    assert min(ratios) >= 0.9
