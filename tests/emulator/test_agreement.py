"""Seeded random configs: an idle attack changes nothing, and every way to run gives the same bits."""

import random

import numpy as np
import pytest
import torch

import dflnet
from dflnet.parts import Attack
from tests.support.every_attack import DEFENSES, PROTOCOLS, tiny
from tests.support.runs import stop_at, table
from tests.support.sweeps import InProcess

SEEDS = range(36)
MODELS = ["MaxNorm", "GlobalRandom", "WarmUp", "Normalized", "Frozen", "Half", "Everything"]
SLOW = {"compute": 0.4, "deadline": 1, "slow_nodes": [{"nodes": [2], "factor": 6}]}
LINKS = [
    None,
    {"loss": 0.2},
    SLOW | {"jitter": 0.8},
    SLOW | {"late": "deliver", "jitter": 3, "loss": 0.1},
    {"deadline": 1, "latency": 1.5, "bandwidth": 1000, "late": "deliver", "max_age": 2},
]
DYNAMICS = [
    None,
    {"churn": {"node_failure": 0.1, "node_return": 0.6, "link_failure": 0.2}},
    {"timeline": [{"at_round": 3, "fail_nodes": [3]}, {"at_round": 6, "return_nodes": [3]}]},
]
COMMUNICATION = [
    {},
    {},
    *({"compression": kind} for kind in ("top_k", "random_k", "quantize")),
    *({"peers": {"kind": kind, "count": 3}} for kind in ("random", "regular")),
    {"peers": "exponential"},
]
ATTACKS = ["fgsm", "fixed_bias", "sign_flip", "gaussian", "alie", "dissensus", "label_flip"]
RESULTS = ("model_hash", "clean_model_hash", "aal", "drift", "sent_bytes", "late_messages", "honest_refused")


class Idle(Attack):
    """Uses every hook, draws from every generator, and changes nothing."""

    def poison_batch(self, node, batch):
        self.begin_round(node)
        return batch

    def begin_round(self, node):
        torch.rand(3), random.random(), np.random.rand(), node.rng("training").random()

    def tamper(self, node, payload):
        self.begin_round(node)
        return payload


def drawn(seed, attack=None):
    rng = random.Random(seed)
    protocols = [*PROTOCOLS, "sab", "tests.support.own_protocols:DIGing"]
    config = tiny(
        seed=seed,
        rounds=8,
        protocol=protocols[seed % len(protocols)],
        defense=rng.choice([*DEFENSES, "none"]),
        model=rng.choice([{"kind": "mlp", "hidden": 4}, *(f"tests.support.awkward:{m}" for m in MODELS)]),
        links=rng.choice(LINKS),
        dynamics=rng.choice(DYNAMICS),
        evaluation={"every": 3},
        checkpoints={"every": 4},
        adversary={"count": 2, "start_round": 2, "stop_round": rng.choice([None, 5])},
        **rng.choice(COMMUNICATION),
    )
    config["adversary"]["attack"] = attack or rng.choice(ATTACKS)
    if config["protocol"] == "learn" and "late" in (config["links"] or {}):
        config["links"] = SLOW  # the one drawn combination that is refused, as test_slow_devices shows
    return config


def outcome(run):
    return [run.summary[key] for key in RESULTS], *(
        table(run.folder / f"{name}.csv") for name in ("metrics", "links", "logged")
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_an_attack_that_changes_nothing_costs_exactly_nothing(seed, tmp_path):
    summary = dflnet.launch(drawn(seed, {"kind": Idle}), tmp_path / "run").summary
    assert (summary["drift"], summary["aal"]) == (0, 0)
    assert summary["model_hash"] == summary["clean_model_hash"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_resume_and_a_sweeps_trial_agree_with_the_launch(seed, tmp_path):
    config = drawn(seed)
    whole = dflnet.launch(config, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        dflnet.launch(config, tmp_path / "cut", observer=stop_at("round_finished", 6))
    assert outcome(dflnet.resume(tmp_path / "cut")) == outcome(whole)
    sweep = {"base": config, "vary": {"adversary.start_round": [2, 1]}}
    trial = InProcess().sweep(sweep, tmp_path / "sweep").trials[0]
    assert trial.figures == {key: whole.summary[key] for key in trial.figures}


def covering_seeds():
    """A few seeds whose configs together use every kind of links, of communication and of dynamics."""

    def features(config):
        sections = {(name, str(config.get(name))) for name in ("links", "dynamics", "compression", "peers")}
        return sections if config["protocol"] != "local_only" else set()

    left, seeds = set().union(*(features(drawn(seed)) for seed in SEEDS)), []
    while left:
        seeds.append(max(SEEDS, key=lambda seed: len(features(drawn(seed)) & left)))
        left -= features(drawn(seeds[-1]))
    return seeds


@pytest.mark.parametrize("seed", covering_seeds())
@pytest.mark.usefixtures("warm_workers")
def test_both_engines_agree(seed, tmp_path):
    config = drawn(seed)
    inline = dflnet.launch(config, tmp_path / "inline")
    actors = dflnet.launch(config, tmp_path / "actors", overrides=["runtime.engine=actors"], address="local")
    assert outcome(actors) == outcome(inline)
