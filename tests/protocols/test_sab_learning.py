"""`sab` with its defaults, beside a control, on Fashion-MNIST."""

from statistics import fmean

import pytest

from dflnet.data.mnist import FashionMnist
from tests.support.programs import lacking
from tests.support.runs import emulate


def evaluated(rounds, topology, **sections):
    package, images = FashionMnist.debian
    if not images.is_dir():
        lacking(package)
    model, evaluation = {"kind": "mlp", "hidden": 16}, {"every": rounds}
    config = {"rounds": rounds, "topology": topology, "model": model, "evaluation": evaluation, **sections}
    return emulate(config)[2][-2].stats.arms["clean"].evaluated


def accuracy(rounds, topology, **sections):
    return evaluated(rounds, topology, **sections).arms["clean"].accuracy


@pytest.mark.parametrize(
    ("rounds", "training"), [(60, {"local_steps": 30}), (20, {"local_steps": 100}), (4, {"local_epochs": 1})]
)
def test_many_local_steps_do_as_well_as_gossip(rounds, training):
    ring = {"kind": "ring", "nodes": 4}
    assert (
        accuracy(rounds, ring, training=training)
        > accuracy(rounds, ring, training=training, protocol="gossip") - 2
    )


def test_a_selector_costs_little_on_non_iid_shards_when_nobody_attacks():
    def under(defense):
        graph = {"kind": "geometric", "nodes": 9, "radius": 0.45}
        return accuracy(40, graph, data={"partition": "classes"}, defense=defense)

    undefended = under("none")
    assert min(under("balance"), under("monitor")) > undefended - 4
    assert under({"kind": "balance", "decay_when": "always"}) < undefended - 8


def test_a_node_whose_messages_are_always_late_costs_no_more_than_a_dead_one():
    def of_the_others(**sections):
        ring = {"kind": "ring_lattice", "nodes": 8, "degree": 4}
        nodes = evaluated(60, ring, **sections).nodes
        return fmean(score.metrics["accuracy"] for score in nodes if score.node != 0)

    slow = {"compute": 0.5, "slow_nodes": [{"nodes": [0], "factor": 5}], "deadline": 1}
    dead = {"timeline": [{"at_round": 1, "fail_nodes": [0]}]}
    assert of_the_others(links=slow) > of_the_others(dynamics=dead) - 1.5
