import numpy as np
import pytest

from dflnet import InputError, launch
from tests.support.descent import gradients, points, quadratic, starting_points
from tests.support.runs import emulate, prepare, small


def test_it_is_a_local_step_and_then_metropolis_averaging():
    tree = {"kind": "preferential_attachment", "nodes": 6, "links": 1}
    config = quadratic(rounds=5, topology=tree, protocol={"kind": "gossip"})
    scenario, shards = prepare(config)
    graph, w = scenario.site.graph, np.zeros((6, 6))
    for i, j in graph.edges:
        w[i, j] = w[j, i] = 1 / (1 + max(graph.degree(i), graph.degree(j)))
    w += np.diag(1 - w.sum(1))

    x = starting_points(config)
    for _ in range(5):
        x = w @ (x - 0.08 * gradients(shards, x))
    np.testing.assert_allclose(points(emulate(config)[1]), x, atol=1e-12)


@pytest.mark.parametrize(
    "sections",
    [
        {"topology": {"kind": "erdos_renyi", "nodes": 5, "p": 0.8}},
        {"dynamics": {"link_failure": 0.5, "at_round": 2, "single_arcs": True}},
    ],
)
def test_it_refuses_links_that_work_one_way(sections, tmp_path):
    with pytest.raises(InputError, match="protocol: gossip needs links that work both ways"):
        launch(small(protocol={"kind": "gossip"}, **sections), tmp_path / "run")
