"""Small experiments, and ways to run them and to read what they wrote."""

import csv
import json
from pathlib import Path

import torch

from dflnet.config.loader import load_config
from dflnet.emulator.inline import InlineEngine
from dflnet.emulator.loop import RoundLoop
from dflnet.learning.repeatable import repeatable
from dflnet.scenario.scenario import build_scenario

ROOT = Path(__file__).parents[2]
CPU = torch.device("cpu")
ATTACK = {"count": 1, "start_round": 2, "placement": {"kind": "maxspan"}, "attack": {"kind": "fgsm"}}


def small(**sections):
    return {
        "rounds": 6,
        "topology": {"kind": "ring", "nodes": 5},
        "data": {"dataset": {"kind": "tests.support.blobs:Blobs"}},
        "model": {"kind": "mlp", "hidden": 8},
        "training": {"batch_size": 16, "local_steps": 2},
        "evaluation": {"every": 2, "samples": 50},
        "runtime": {"engine": "inline", "gpus_per_node": 0},
        "metrics": {"enabled": False},
        **sections,
    }


def prepare(config):
    return build_scenario(load_config(config).experiment)


def emulate(config):
    """The round loop alone, with no run folder. Gives the shards, the engine and every step."""
    scenario, shards = prepare(config)
    engine = InlineEngine(scenario, shards, CPU)
    with repeatable(CPU):
        return shards, engine, list(RoundLoop(scenario, engine).run())


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def logged(folder, *kinds):
    path = folder / "events.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if not kinds or event["event"] in kinds]


def summary_of(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((folder / "summary.json").read_text(), parse_constant=refuse)


def stop_at(event_name, round):
    """An observer that acts as Ctrl-C."""

    def observer(event):
        if event.event == event_name and event.round == round:
            raise KeyboardInterrupt

    return observer
