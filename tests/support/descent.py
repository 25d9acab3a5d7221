"""Running a protocol on the quadratic problem."""

import numpy as np
import safetensors.torch

from dflnet.emulator.inline import InlineEngine
from tests.support.runs import CPU, prepare, small

DIRECTED = {"kind": "erdos_renyi", "nodes": 6, "p": 0.5, "directed": True}


def quadratic(steps=1, rounds=500, topology=DIRECTED, lr=0.08, **sections):
    return small(
        rounds=rounds,
        topology=topology,
        data={"dataset": {"kind": "tests.support.quadratic:Bowls"}},
        model={"kind": "tests.support.quadratic:Quadratic"},
        training={"optimizer": "sgd", "lr": lr / steps, "local_steps": steps, "init": "independent"},
        evaluation={"every": 50},
        checkpoints={"every": 0},
        **sections,
    )


def converging(steps=1, rounds=130, **sections):
    """With steps so long that a sound protocol is within 1e-6 by then. The bias of a faulty one grows with them."""
    return quadratic(steps, rounds, lr=0.3, **sections)


def points(engine):
    return np.array(
        [safetensors.torch.load(node.model("clean"))["x"].numpy() for node in engine.nodes.values()]
    )


def starting_points(config):
    scenario, shards = prepare(config)
    engine = InlineEngine(scenario, shards, CPU)
    list(engine.start(dict.fromkeys(scenario.site.graph)))
    return points(engine)


def gradients(shards, x):
    held = [shards.of(node).inputs for node in range(len(x))]
    return np.array(
        [(inputs[:, 0] * (point - inputs[:, 1])).mean(0) for inputs, point in zip(held, x, strict=True)]
    )
