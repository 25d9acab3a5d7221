"""`d2` and quasi-global momentum, on quadratics that differ from node to node."""

import numpy as np
import pytest
from pytest import approx

from tests.support.descent import converging, gradients, points, quadratic, starting_points
from tests.support.quadratic import optimum
from tests.support.runs import emulate

RING, LR = {"kind": "ring", "nodes": 6}, 0.08
W = sum(np.roll(np.eye(6), shift, 1) for shift in (-1, 0, 1)) / 3


@pytest.mark.parametrize("dynamics", [None, {"timeline": [{"at_round": 20, "fail_nodes": [2]}]}])
def test_d2_reaches_the_optimum(dynamics):
    shards, engine, _ = emulate(converging(rounds=300, topology=RING, protocol="d2", dynamics=dynamics))
    assert np.abs(points(engine) - optimum([shards.of(node) for node in engine.nodes])).max() < 1e-12


@pytest.mark.parametrize("beta", [0, 0.9])
def test_quasi_global_momentum_is_its_recursion(beta):
    """x⁺ = W(x − η(g + βm));  m ← βm + (1 − β)(x − x⁺)/η"""
    config = quadratic(rounds=9, topology=RING, protocol={"kind": "gossip", "quasi_global_momentum": beta})
    shards, engine, _ = emulate(config)
    x, momentum = starting_points(config), 0
    for _ in range(9):
        x, old = W @ (x - LR * (gradients(shards, x) + beta * momentum)), x
        momentum = beta * momentum + (1 - beta) * (old - x) / LR
    assert points(engine) == approx(x, abs=1e-12)
