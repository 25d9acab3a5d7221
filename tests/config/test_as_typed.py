from pathlib import Path

import numpy as np
import pytest

from dflnet.config.loader import load_config
from dflnet.topology.base import Topology
from tests.support.configs import FULL_CONFIG

SAVED_AGAIN = {
    "byte-order mark": FULL_CONFIG.encode("utf-8-sig"),
    "UTF-16": FULL_CONFIG.encode("utf-16"),
    "Windows line ends": FULL_CONFIG.replace("\n", "\r\n").encode(),
    "trailing blanks": FULL_CONFIG.replace("\n", "  \n\n"),
    "document marks": f"---\n{FULL_CONFIG}...\n---\n",
    "capitals": FULL_CONFIG.upper().replace("HIGH-DYNAMICS", "high-dynamics"),
    "hyphens": FULL_CONFIG.replace("_", "-"),
    "exponents": FULL_CONFIG.replace("0.001", "1e-3").replace("100", "1e2"),
    "quoted numbers": FULL_CONFIG.replace("100", '"100"'),
    "short kinds": FULL_CONFIG.replace("{kind: iid}", "iid") + "defense: none\n",
    "empty sections": FULL_CONFIG + "defense:\nruntime:\nlinks:\n",
    "merged": FULL_CONFIG.replace("  lr: 0.001\n", "  <<: {lr: 0.001, local_steps: 9}\n"),
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_a_config_saved_another_way_is_the_same_experiment(mine, form):
    assert mine.load(SAVED_AGAIN[form]) == mine.load(FULL_CONFIG)


def test_the_values_are_the_ones_written(mine):
    experiment = mine.load(FULL_CONFIG)
    assert (experiment.seed, experiment.training.lr, experiment.topology.radius) == (3, 0.001, 0.25)
    assert (experiment.adversary.placement.nodes, experiment.evaluation.samples) == ([1, 2], "all")


def test_an_empty_file_is_the_default_experiment_under_the_files_name(mine):
    assert mine.load("# nothing yet\n") == load_config({"name": "mine"}).experiment


@pytest.mark.parametrize(
    "name", ["no", "on", "true", "2024", "010", "1:30", "1.10", "1e3", "2024-01-02", "none"]
)
def test_a_name_stays_as_it_was_typed(mine, name):
    assert mine.load(f"name: {name}").name == name


def test_node_ids_are_numbers_only_when_plainly_written(mine):
    experiment = mine.load("adversary: {placement: {kind: fixed, nodes: [7, '8', 010, no, 1e3, 1_0, 2.50]}}")
    assert experiment.adversary.placement.nodes == [7, "8", "010", "no", "1e3", "1_0", "2.50"]


@pytest.mark.parametrize(
    ("typed", "seed"), [("010", 10), ("1_000", 1000), ("2.5e1", 25), ("+4", 4), (2**63 + 1, 2**63 + 1)]
)
def test_whole_numbers_are_decimal_and_exact(mine, typed, seed):
    assert mine.load(f"seed: {typed}").seed == seed


def test_a_switch_takes_the_usual_words(mine):
    words = ["true", "Yes", "on", "FALSE", "no", "off"]
    assert [mine.load(f"metrics: {{enabled: {word}}}").metrics.enabled for word in words] == (
        [True] * 3 + [False] * 3
    )


def test_paths_are_relative_to_where_they_were_written(mine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert mine.load("data: {dataset: {root: ../2024}}").data.dataset.root == tmp_path / "2024"
    assert mine.load("data: {dataset: {root: a}}").data.dataset.root == mine.folder / "a"
    assert mine.load("", "data.dataset.root=a").data.dataset.root == tmp_path / "a"
    assert (
        load_config({"data": {"dataset": {"root": Path("a")}}}).experiment.data.dataset.root == tmp_path / "a"
    )


def test_a_mapping_may_hold_tuples_numpy_values_and_parts():
    ring = Topology.find("ring")(nodes=6)
    source = {
        "rounds": np.int64(7),
        "seed": 1e3,
        "topology": ring,
        "training": {"lr": np.float32(0.5)},
        "adversary": {"placement": {"kind": np.str_("fixed"), "nodes": (np.int32(1), "b")}},
    }
    experiment = load_config(source).experiment
    assert (experiment.rounds, experiment.seed, experiment.training.lr) == (7, 1000, 0.5)
    assert (experiment.topology, experiment.adversary.placement.nodes) == (ring, [1, "b"])
    assert load_config(source, ["topology.nodes=8"]).experiment.topology == type(ring)(nodes=8)
