"""All-seeing attacks, against cases worked out by hand."""

import math

import numpy as np
import pytest
import safetensors.torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.support.attacks import adversary, attack, vector, victim
from tests.support.descent import quadratic, starting_points
from tests.support.runs import emulate


def forged(kind, victim, **settings):
    return attack(kind, **settings).forge(victim)["model"].numpy()


def outcome(kind, victim, **settings):
    return victim.rehearse(attack(kind, **settings).forge(victim))["model"].numpy()


@pytest.mark.parametrize(
    ("network", "z"),
    [((20, 4), 0.157311), ((50, 24), 1.426077), ((10, 6), 0.674490), ((2, 1), 0)],
    ids=["9/16", "24/26", "a majority still wins one node over", "no honest node to spare"],
)
def test_alie_sends_the_mean_less_z_deviations(network, z):
    assert_allclose(forged("alie", victim([1, 0], [[3, 8]], network=network)), [2 - z, 4 - 4 * z], atol=1e-5)


def test_alie_takes_a_z_of_the_users():
    assert_allclose(forged("alie", victim([1, 0], [[3, 8]]), z=2), [0, -4])


def test_ipm_sends_minus_a_tenth_of_the_honest_mean():
    assert_allclose(forged("ipm", victim([1, 0], [[3, 9], [2, -39]])), [-0.2, 1])


def test_dissensus_outweighs_the_pull_of_the_honest_neighbours():
    # Their pull is 0.1·(2, 0) + 0.2·(0, −4), and the attackers weigh 0.3 together.
    target = victim([1, 1], [[3, 1], [1, -3]], attackers=2, weights=[0.1, 0.2, 0.05, 0.25])
    assert_allclose(forged("dissensus", target), [0, 5], atol=1e-12)
    assert_allclose(outcome("dissensus", target), [0.9, 1.4])


@pytest.mark.parametrize("settings", [{"kind": "dissensus", "scale": 1}, {"kind": "selfish"}])
def test_victims_of_a_cancelled_gossip_end_where_they_would_alone(settings):
    def final(protocol):
        topology = {"kind": "complete", "nodes": 4}
        config = quadratic(rounds=5, topology=topology, protocol=protocol, adversary=adversary(settings))
        nodes = emulate(config)[1].nodes.values()
        return np.array([safetensors.torch.load(node.model("attacked"))["x"].numpy() for node in nodes])

    attacked, alone = final("gossip"), final("local_only")
    assert_allclose(attacked[1:], alone[1:])
    assert not np.allclose(attacked[0], alone[0])


def test_a_forgery_reaches_only_the_victims_and_adversaries_mix_true_models():
    config = quadratic(rounds=1, topology={"kind": "ring", "nodes": 6}, adversary=adversary("ipm", (0, 1)))
    x, nodes = starting_points(config), emulate(config)[1].nodes.values()
    attacked, clean = (
        np.array([safetensors.torch.load(node.model(arm))["x"].numpy() for node in nodes])
        for arm in ("attacked", "clean")
    )
    expected = np.zeros_like(x)
    expected[2] = (-0.1 * (x[2] + x[3]) / 2 - x[1]) / 3
    expected[5] = (-0.1 * (x[5] + x[4]) / 2 - x[0]) / 3
    assert_allclose(attacked - clean, expected, atol=1e-12)


def test_selfish_steers_the_median_beyond_the_victims_model_as_far_as_it_can():
    # The honest median is 4, and two attackers of seven can put it anywhere from 2 to 6 in the first column.
    # The goals 2·x_i − x̄ are −4, 4, and 5 where x̄ is 4 and x_i is 4.5.
    honest = [[2, 0, 0], [4, 2, 2], [6, 6, 4], [8, 8, 8]]
    target = victim([0, 4, 4.5], honest, attackers=2, defense="median")
    assert_allclose(outcome("selfish", target), [2, 4, 4.5])
    assert_allclose(outcome("selfish", target, repulsion=0), [2, 4, 4.5])
    target = victim([0, 4, 4.5], honest, attackers=4, defense="median")
    assert_allclose(outcome("selfish", target), [0, 4, 5])


def test_selfish_steers_the_trimmed_mean_to_the_far_end_on_the_victims_side():
    # Two values go at each end, which leaves the three lowest honest ones, or the three highest.
    target = victim([1, 7], [[0, 0], [5, 1], [7, 5], [9, 8]], attackers=2, defense="trimmed_mean")
    assert_allclose(outcome("selfish", target), [(0 + 1 + 5) / 3, (5 + 7 + 8) / 3])


@given(
    st.lists(st.integers(-9, 9), min_size=1, max_size=7),
    st.integers(1, 4),
    st.sampled_from(["median", "trimmed_mean"]),
)
def test_no_value_brings_an_order_rule_nearer_the_goal_than_selfish_does(values, attackers, rule):
    own, *honest = ([value] for value in values)
    target = victim(own, honest, attackers, rule)
    tries = np.linspace(-60, 60, 481)
    wide = victim(own * len(tries), [value * len(tries) for value in honest], attackers, rule)
    nearest = (wide.rehearse({"model": vector(tries)})["model"] - own[0]).abs().min()
    assert abs(outcome("selfish", target, repulsion=0)[0] - own[0]) <= nearest + 1e-9


def test_adaptive_stops_just_inside_the_radius_of_balance():
    # The honest update points along the first axis, and the radius is 0.5·‖(6, 8)‖ = 5.
    balance = {"kind": "balance", "gamma": 0.5, "kappa": 0}
    target = victim([6, 8], [[6, 8]], defense=balance, memory={"aggregate": vector([5, 8])})
    first, second = forged("adaptive", target)
    assert 0.97 * 5 < 6 - first <= 5 and second == 8
    assert_allclose(target.memory["aggregate"], [6 - 0.75 * (6 - first) / 2, 8])


def test_adaptive_finds_the_threshold_of_a_users_rule():
    rule = "tests.support.own_parts:Nearby"
    target = victim([3, 4], [[3, 4]], defense={"kind": rule, "radius": 0.3})
    sent = forged("adaptive", target)  # with no past, the update is the model itself
    assert 0.97 * 0.3 < math.dist(sent, [3, 4]) <= 0.3
    assert_allclose(sent / np.linalg.norm(sent), [0.6, 0.8])
    assert np.linalg.norm(sent) < 5


def test_adaptive_goes_to_its_limit_where_nothing_stops_it():
    assert_allclose(forged("adaptive", victim([3, 4], [[3, 4]]), limit=10), [3 - 30, 4 - 40])
