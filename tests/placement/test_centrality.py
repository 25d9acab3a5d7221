from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from dflnet.placement.betweenness import betweenness
from dflnet.placement.eigenvector import eigenvector_centrality
from dflnet.placement.structure import clustering
from tests.support.sites import pick, site_of, sites


def digraph(nodes, arcs):
    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from(arcs)
    return graph


def test_random_picks_every_node_equally_often():
    site = site_of(nx.star_graph(4))
    picks = Counter(node for seed in range(1000) for node in pick("random", site, 2, seed))
    assert [picks[node] for node in range(5)] == pytest.approx([400] * 5, abs=62)  # four standard deviations


def test_degree_counts_arcs_in_and_out_and_gives_ties_to_the_first():
    graph = digraph(6, [(0, 5), (1, 5), (2, 5), (3, 0), (3, 4)])
    assert pick("degree", graph, 4) == [5, 0, 3, 1]


def test_adjacent_takes_a_node_and_its_nearest():
    for seed in range(10):
        centre, *others = pick("adjacent", nx.cycle_graph(12), 5, seed)
        assert {(node - centre) % 12 for node in others} == {1, 2, 10, 11}


def test_adjacent_fills_its_own_part_before_it_leaves_it():
    triangles = nx.disjoint_union(nx.complete_graph(3), nx.complete_graph(3))
    choices = {frozenset(pick("adjacent", triangles, 4, seed)) for seed in range(10)}
    assert choices == {frozenset({0, 1, 2, 3}), frozenset({3, 4, 5, 0})}


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (nx.path_graph(7), [3, 2, 4]),
        (nx.star_graph([4, 0, 1, 2]), [0, 1]),
        (nx.complete_bipartite_graph(5, 2), [5, 6, 0]),
        (nx.cycle_graph(9), [0, 1, 2]),
        (nx.empty_graph(4), [0, 1]),
        (nx.disjoint_union(nx.star_graph(5), nx.complete_graph(4)), [6, 7, 8, 9, 0]),
        (nx.disjoint_union(nx.star_graph(3), nx.star_graph(3)), [0, 4]),
        (nx.barbell_graph(6, 40), [5, 46]),
        (digraph(4, [(3, 0), (3, 1), (3, 2), (0, 1), (1, 2), (2, 0)]), [3]),
        (digraph(5, [(4, 3), (3, 0), (3, 1), (4, 2)]), [4]),
    ],
    ids="path star bipartite ring edgeless split twins barbell sender acyclic".split(),  # noqa: SIM905
)
def test_eigenvector_on_graphs_whose_answer_is_known(graph, expected):
    assert pick("eigenvector", graph, len(expected)) == expected


@given(sites(most=20))
def test_eigenvector_centrality_solves_the_equation_for_the_largest_eigenvalue(site):
    matrix, vector = nx.to_numpy_array(site.graph), eigenvector_centrality(site)
    parts = nx.strongly_connected_components(site.graph.to_directed())
    largest = max(np.abs(np.linalg.eigvals(matrix[np.ix_(list(part), list(part))])).max() for part in parts)
    assert vector.min() >= 0
    assert vector.max() == matrix.max()
    assert matrix @ vector == pytest.approx(largest * vector, abs=1e-9)


def test_eigenvector_centrality_is_exact_on_a_long_path_where_powers_would_take_millions_of_steps():
    wave = np.sin(np.arange(1, 3002) * np.pi / 3002)
    assert eigenvector_centrality(site_of(nx.path_graph(3001))) == pytest.approx(wave, abs=1e-9)


def test_eigenvector_finds_the_fork_of_a_long_one_way_ring():
    ring = nx.cycle_graph(1000, nx.DiGraph)
    ring.add_edge(400, 900)
    assert pick("eigenvector", ring, 3) == [400, 399, 398]


def test_betweenness_picks_the_bridge_of_a_barbell():
    site = site_of(nx.barbell_graph(4, 1))
    assert [site.ids[node] for node in pick("betweenness", site, 3)] == [4, 3, 5]


@given(sites(most=20))
def test_betweenness_and_clustering_agree_with_networkx(site):
    paths = nx.betweenness_centrality(site.graph.to_directed(), normalized=False)
    assert betweenness(site) == pytest.approx(list(paths.values()))
    assert clustering(site) == pytest.approx(list(nx.clustering(site.graph).values()))


def test_betweenness_survives_more_shortest_paths_than_a_float_can_count():
    layers, width = 660, 3
    arcs = [(a, b) for a in range((layers - 1) * width) for b in range(width)]
    chain = digraph(layers * width, [(a, (a // width + 1) * width + b) for a, b in arcs])
    layer = np.arange(layers * width) // width
    assert betweenness(site_of(chain)) == pytest.approx(layer * (layers - 1 - layer) * width)
