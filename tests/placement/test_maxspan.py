import math

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflnet.placement.maxspan import HoppingMaxspan
from tests.support.sites import pick, site_of, sites

ALWAYS, NEVER = [-1000.0, 1.0, 100.0], [1000.0, 1.0, 100.0]


def test_maxspan_puts_one_adversary_in_each_clique():
    cliques = nx.disjoint_union_all([nx.complete_graph(4)] * 3)
    for seed in range(8):
        assert {node // 4 for node in pick("maxspan", cliques, 3, seed)} == {0, 1, 2}


def test_maxspan_goes_half_way_round_a_one_way_ring():
    for seed in range(8):
        first, second = pick("maxspan", nx.cycle_graph(10, nx.DiGraph), 2, seed)
        assert second == (first + 5) % 10


@given(sites(most=20), st.integers(1, 6), st.integers(0, 99))
def test_maxspan_follows_the_papers_listing(site, count, seed):
    graph, count = site.graph, min(count, len(site.ids) - 1)
    order = {g: [g, *(end for _, end in nx.bfs_edges(graph, g, sort_neighbors=sorted))] for g in graph}
    region = {g: set(order[g][: len(graph) // count]) for g in graph}
    chosen = pick("maxspan", site, count, seed)
    for step in range(1, count):
        covered = set().union(*(region[a] for a in chosen[:step]))
        overlaps = [(len(region[g] & covered), g) for g in graph if g not in chosen[:step]]
        assert chosen[step] == min(overlaps)[1]


def test_the_hop_probability_on_a_triangle_with_a_tail():
    # Arcs in and out: 4, 4, 6, 2, so v = (2 − 2) / 4 = 0. Clustering: 1, 1, 1/3, 0.
    site = site_of(nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3)]))
    probability = HoppingMaxspan(alpha=[3, -0.1, 0.5]).first_hop_probability(site)
    assert probability == pytest.approx([1 / (1 + math.exp(1.5 * (c - 0.1))) for c in (1, 1, 1 / 3, 0)])


def test_an_empty_range_counts_as_zero():
    assert HoppingMaxspan().first_hop_probability(site_of(nx.cycle_graph(6))) == pytest.approx([0.5] * 6)


def test_without_hops_it_is_maxspan():
    tree = site_of(nx.barabasi_albert_graph(25, 1, seed=3))
    for seed in range(5):
        assert pick("hopping_maxspan", tree, 5, seed, alpha=NEVER) == pick("maxspan", tree, 5, seed)


def test_one_hop_leads_to_the_most_central_neighbour():
    path = site_of(nx.path_graph(7))
    for seed in range(12):
        (start,) = pick("maxspan", path, 1, seed)
        assert pick("hopping_maxspan", path, 1, seed, alpha=ALWAYS, decay=1000) == [
            [1, 2, 3, 2, 3, 4, 5][start]
        ]


def test_a_hop_never_lands_on_another_adversary():
    star = site_of(nx.star_graph(6))
    for seed in range(12):
        first, second = pick("maxspan", star, 2, seed)
        if 0 not in (first, second):
            assert pick("hopping_maxspan", star, 2, seed, alpha=ALWAYS, decay=1000) == [0, second]


def test_the_number_of_hops_fades_as_the_formula_says():
    ring, seeds = site_of(nx.cycle_graph(40, nx.DiGraph)), range(1000)
    hops = [(pick("hopping_maxspan", ring, 1, s)[0] - pick("maxspan", ring, 1, s)[0]) % 40 for s in seeds]
    assert sum(hop >= 1 for hop in hops) / 1000 == pytest.approx(0.5, abs=0.06)
    assert sum(hop >= 2 for hop in hops) / 1000 == pytest.approx(
        0.25 * math.exp(-4 / math.log(40)), abs=0.035
    )
