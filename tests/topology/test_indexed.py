import networkx as nx
import numpy as np
import pytest

from dflnet.errors import InputError
from dflnet.topology.connectivity import connectivity
from dflnet.topology.indexed import find_node, find_nodes, indexed


def test_any_graph_becomes_a_simple_one_in_the_same_node_order():
    graph = nx.MultiDiGraph(radius=0.2)
    graph.add_nodes_from([np.int64(9), (0, 1), "a"], x=0.5)
    graph.add_edges_from([(9, "a"), (9, "a"), ("a", "a"), ("a", (0, 1)), ("a", 9)], weight=3)
    numbered, ids = indexed(graph)
    assert [(type(name), name) for name in ids] == [(int, 9), (str, "(0, 1)"), (str, "a")]
    assert type(numbered) is nx.DiGraph
    assert list(numbered.edges(data=True)) == [(0, 2, {}), (2, 0, {}), (2, 1, {})]
    assert (numbered.nodes[1], numbered.graph) == ({"x": 0.5}, {"radius": 0.2})


def test_neighbours_come_in_node_order_however_the_links_were_listed():
    graph = nx.empty_graph(4)
    graph.add_edges_from([(2, 3), (2, 1), (0, 2)])
    assert list(indexed(graph)[0][2]) == [0, 1, 3]


@pytest.mark.parametrize(
    ("graph", "message"),
    [(nx.Graph(), "no nodes"), (nx.path_graph([1, "1"]), "same as text"), ([(0, 1)], "NetworkX graph")],
)
def test_what_is_no_usable_graph_is_refused(graph, message):
    with pytest.raises(InputError, match=message):
        indexed(graph)


def test_a_graph_past_the_node_limit_is_refused():
    with pytest.raises(InputError, match="100,000 nodes"):
        indexed(nx.empty_graph(100_001))


def test_a_node_is_found_by_its_id_as_number_or_text():
    assert find_nodes([5, 3], ["3", 5]) == [1, 0]
    assert find_nodes(["é", "3"], [3, "e\u0301"]) == [1, 0]


@pytest.mark.parametrize(
    ("ids", "name", "hint"),
    [
        (["Berlin", "Bonn"], "berln", "mean 'Berlin'"),
        (["007", "008"], 7, "mean '007'"),
        (range(25), 25, "2, …, 24"),
    ],
)
def test_an_unknown_node_comes_with_a_hint(ids, name, hint):
    with pytest.raises(InputError, match=hint):
        find_node(ids, name)


def test_connectivity_tells_split_from_one_way():
    assert connectivity(nx.cycle_graph(3, nx.DiGraph)).note is None
    split = connectivity(nx.Graph([(4, 1), (3, 0), (0, 2)]))
    assert split.components == [[0, 2, 3], [1, 4]]
    assert "split into 2 parts (3, 2 nodes)" in split.note
    one_way = connectivity(nx.DiGraph([(0, 1), (1, 0), (2, 0)]))
    assert (one_way.components, one_way.strong_components) == ([[0, 1, 2]], [[0, 1], [2]])
    assert "not strongly connected" in one_way.note
