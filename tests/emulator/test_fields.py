"""Attacks and defences go by what a protocol declares of its fields."""

import inspect

import numpy as np
import pytest
import torch

from dflnet import InputError, RunError
from dflnet.parts import Attack, Protocol
from tests.support.attacks import adversary, holding
from tests.support.descent import points, quadratic
from tests.support.every_attack import DEFENSES, tiny, under_every_attack
from tests.support.own_protocols import Deltas, DIGing
from tests.support.quadratic import optimum
from tests.support.runs import emulate, prepare, small


def test_diging_is_short_and_reaches_the_optimum_where_gossip_does_not():
    def error(protocol):
        config = quadratic(rounds=180, lr=0.2, topology={"kind": "ring", "nodes": 6}, protocol=protocol)
        shards, engine, _ = emulate(config)
        return np.abs(points(engine) - optimum([shards.of(node) for node in range(6)])).max()

    assert len(inspect.getsourcelines(DIGing)[0]) < 25
    assert error({"kind": DIGing}) < 1e-6
    assert error("gossip") > 0.01


@pytest.mark.parametrize("defense", DEFENSES)
@pytest.mark.parametrize("protocol", [DIGing, Deltas])
def test_a_users_fields_pass_every_attack_and_defence(protocol, defense):
    config = tiny(rounds=2, protocol={"kind": protocol}, defense=defense)
    for kind, arm in under_every_attack(config).items():
        assert (arm.evaluated.round, arm.diverged) == (2, set()), kind
        assert arm.judged["adversarial_messages"] == 2 * 4 * 2, kind
        if protocol is Deltas and kind != "fgsm":  # which listens to nobody, and so splits its count
            assert arm.logged_means(frozenset({1, 4}))["count"] == 6, kind


def test_an_attack_can_be_confined_to_a_declared_field_only():
    prepare(small(adversary=adversary({"kind": "gaussian", "parts": "tracker"})))
    with pytest.raises(InputError, match=r"gossip sends no tracker\. Use all or model"):
        prepare(small(protocol="gossip", adversary=adversary({"kind": "gaussian", "parts": "tracker"})))


class Untyped(Protocol):
    def round(self, node):
        yield {"model": node.weights, "count": 3}


def test_a_field_that_is_no_tensor_is_named():
    with pytest.raises(RunError, match="must yield tensors by name"):
        emulate(small(protocol={"kind": Untyped}))


class Twice(Protocol):
    def round(self, node):
        for turn in range(2):
            node.log(f"noise {turn}", node.rng("noise").random())
            node.log(f"batch {turn}", next(node.batches()).inputs.sum())
            node.train()
            yield {"model": node.weights}


def test_a_second_draw_in_a_round_is_fresh_and_equal_in_both_arms():
    class Drawing(Attack):
        def begin_round(self, node):
            node.rng("noise"), next(node.batches())

    steps = emulate(small(rounds=1, protocol={"kind": Twice}, adversary=adversary({"kind": Drawing})))[2]
    attacked, clean = (e.values for step in steps for e in step.events if e.event == "logged")
    assert attacked == clean
    assert len({value for _, values in clean for value in values.values()}) == 5 * 4


def test_an_attacks_draws_do_not_move_the_models():
    node = holding([1.0])
    torch.manual_seed(0)
    with node.attacking():
        torch.rand(5)
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(0))
