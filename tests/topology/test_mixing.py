import networkx as nx
import numpy as np
import pytest

from dflnet.errors import InputError
from dflnet.topology.mixing import mixing_matrix


@pytest.mark.parametrize(("nodes", "p"), [(1, 0), (3, 0), (12, 0.1), (12, 0.6)])
def test_metropolis_equals_its_definition(nodes, p):
    graph = nx.gnp_random_graph(nodes, p, seed=1)
    expected = np.zeros((nodes, nodes))
    for i, j in graph.to_directed().edges:
        expected[i, j] = 1 / (1 + max(graph.degree[i], graph.degree[j]))
    expected += np.diag(1 - expected.sum(axis=1))
    assert mixing_matrix(graph, "metropolis").toarray() == pytest.approx(expected)


def test_uniform_averages_a_node_with_those_that_send_to_it():
    graph = nx.DiGraph([(0, 2), (1, 2), (2, 1)])
    graph.add_node(3)
    expected = [[1, 0, 0, 0], [0, 1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3, 0], [0, 0, 0, 1]]
    assert mixing_matrix(graph, "uniform").toarray().tolist() == expected


def test_the_order_of_links_changes_no_bit():
    graph = nx.gnp_random_graph(40, 0.3, seed=1)
    backwards = nx.Graph(list(graph.edges)[::-1])
    assert (mixing_matrix(graph, "metropolis") != mixing_matrix(backwards, "metropolis")).nnz == 0


@pytest.mark.parametrize(("mixing", "message"), [("metropolis", "undirected"), ("other", "unknown mixing")])
def test_weights_that_do_not_apply_are_refused(mixing, message):
    with pytest.raises(InputError, match=message):
        mixing_matrix(nx.DiGraph([(0, 1)]), mixing)
