import networkx as nx
import numpy as np
import pytest
import torch

from tests.support.descent import DIRECTED, converging, gradients, points, quadratic, starting_points
from tests.support.quadratic import optimum
from tests.support.runs import emulate, prepare


def outcome(config):
    """The survivors' largest distance from their optimum, and the run's stats."""
    shards, engine, steps = emulate(config)
    best = optimum([shards.of(node) for node in engine.nodes])
    return np.abs(points(engine) - best).max(), steps[-2].stats


@pytest.mark.parametrize("steps", [1, 4])
def test_it_reaches_the_optimum_on_a_directed_graph(steps):
    graph = prepare(quadratic())[0].site.graph
    assert any(graph.in_degree(node) != graph.out_degree(node) for node in graph)
    error, stats = outcome(converging(steps))
    assert error < 1e-6
    assert stats.arms["clean"].evaluated.arms["clean"].tracker_residual < 1e-9


@pytest.mark.parametrize("steps", [1, 4])
def test_the_survivors_reach_their_own_optimum(steps):
    config = converging(
        steps, topology={**DIRECTED, "p": 0.7}, dynamics={"timeline": [{"at_round": 20, "fail_nodes": [2]}]}
    )
    shards = prepare(config)[1]
    everyone, survivors = ([shards.of(node) for node in nodes] for nodes in (range(6), (0, 1, 3, 4, 5)))
    assert np.abs(optimum(everyone) - optimum(survivors)).max() > 0.1
    error, stats = outcome(config)
    assert error < 1e-6
    assert stats.network_changes == 1


@pytest.mark.parametrize("steps", [1, 4])
def test_lost_messages_do_not_move_the_optimum(steps):
    error, stats = outcome(converging(steps, links={"loss": 0.2}))
    messages = stats.arms["clean"].traffic().messages
    assert messages["lost"] / (messages["lost"] + messages["delivered"]) == pytest.approx(0.2, abs=0.02)
    assert error < 1e-6


def test_links_that_change_every_round_do_not_move_the_optimum():
    churn = {"churn": {"link_failure": 0.15, "link_return": 0.85}}
    config = converging(topology={**DIRECTED, "nodes": 8, "p": 1.0}, dynamics=churn)
    assert len(prepare(config)[0].schedule) == config["rounds"]
    assert outcome(config)[0] < 1e-6


def test_a_node_that_left_and_returned_counts_again():
    timeline = [{"at_round": 20, "fail_nodes": [2]}, {"at_round": 60, "return_nodes": [2]}]
    error, stats = outcome(converging(rounds=180, dynamics={"timeline": timeline}))
    assert error < 1e-6
    assert stats.network_changes == 2


def test_one_local_step_is_the_textbook_recursion():
    """x ← Ax − lr·y;  y ← By + ∇f(x_new) − ∇f(x_old), with A row-stochastic and B column-stochastic."""
    scenario, shards = prepare(quadratic())
    hears = np.eye(6)
    for sender, receiver in scenario.site.graph.edges:
        hears[receiver, sender] = 1
    a, b = hears / hears.sum(1, keepdims=True), hears / hears.sum(0, keepdims=True)

    x = starting_points(quadratic())
    y = gradients(shards, x)
    for _ in range(7):
        x, old = a @ x - 0.08 * y, x
        y = b @ y + gradients(shards, x) - gradients(shards, old)
    np.testing.assert_allclose(points(emulate(quadratic(rounds=7))[1]), x, atol=1e-12)


def test_under_adam_it_is_the_recursion_with_torchs_own_optimizer():
    scenario, shards = prepare(quadratic())
    hears = nx.to_numpy_array(scenario.site.graph, range(6)).T + np.eye(6)
    a, b = hears / hears.sum(1, keepdims=True), hears / hears.sum(0, keepdims=True)
    config = quadratic(rounds=7)
    config["training"] |= {"optimizer": "adam", "lr": 0.05, "local_steps": 3}

    x = torch.from_numpy(starting_points(config))
    adam = torch.optim.Adam([x], lr=0.05)
    y = old = gradients(shards, x.numpy()) / 3
    for _ in range(7):
        x.copy_(torch.from_numpy(a) @ x)
        direction, mixed, taken = y, b @ y, []
        for _ in range(3):
            x.grad = torch.from_numpy(direction.copy())
            adam.step()
            taken.append(gradients(shards, x.numpy()))
            direction = taken[-1] + mixed - old
        y, old = mixed + np.mean(taken, 0) - old, np.mean(taken, 0)
    np.testing.assert_allclose(points(emulate(config)[1]), x.numpy(), atol=1e-9)


def test_a_node_whose_messages_are_always_late_takes_no_shares():
    """The others reach their own optimum, as if it were dead."""
    late = {
        "deadline": 1,
        "overrides": [{"links": [[0, other] for other in range(1, 6)], "one_way": True, "latency": 2}],
    }
    slow = {"deadline": 1, "slow_nodes": [{"nodes": [0], "seconds": 2.5}]}
    for links in (late, slow):
        shards, engine, _ = emulate(converging(topology={"kind": "complete", "nodes": 6}, links=links))
        assert np.abs(points(engine)[1:] - optimum([shards.of(node) for node in range(1, 6)])).max() < 1e-5
