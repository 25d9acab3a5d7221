from typing import Any

import pytest

from dflnet.config.experiment import Experiment
from dflnet.config.loader import config_from
from dflnet.config.overrides import override
from dflnet.config.reader import read_tree
from dflnet.config.validation import validate
from dflnet.errors import InputError
from dflnet.kinds import Settings

# The file, its overrides, and the file that means the same.
CASES = [
    ("rounds: 5", ["rounds=40", "Rounds=41"], "rounds: 41"),
    ("Training: {Batch-Size: 5}", ["training.batch_size=6"], "training: {batch_size: 6}"),
    ("topology: {radius: 0.5}", ["topology={kind: ring, nodes: 6}"], "topology: {kind: ring, nodes: 6}"),
    ("topology: {nodes: 9, radius: 0.5, seed: 1}", ["topology.kind=ring"], "topology: {kind: ring, seed: 1}"),
    ("topology: {radius: 0.5}", ["topology.kind=Geometric"], "topology: {radius: 0.5}"),
    ("topology: {kind: ring, nodes: 9}", ["topology.kind=ring"], "topology: {kind: ring, nodes: 9}"),
    ("topology: ring", ["topology.nodes=9"], "topology: {kind: ring, nodes: 9}"),
    ("", ["topology.nodes=9", "topology.radius=1", "topology.kind=ring"], "topology: {kind: ring, nodes: 9}"),
    ("topology: rnig", ["topology.kind=ring"], "topology: ring"),
    ("adversary: {count: 2}", ["adversary.fraction=0.1"], "adversary: {fraction: 0.1}"),
    ("adversary: {count: 2}", ["adversary.fraction=null"], "adversary: {count: 2}"),
    ("adversary: {count: null, fraction: 0.1}", [], "adversary: {fraction: 0.1}"),
    ("training: {local_steps: 2}", ["training.local_epochs=1"], "training: {local_epochs: 1}"),
    ("training: {local_epochs: 1}", ["training.local_steps=2"], "training: {local_steps: 2}"),
    ("dynamics: {preset: low}", ["dynamics.link_failure=0.5"], "dynamics: {link_failure: 0.5}"),
    ("dynamics: {node_failure: 0.1, link_failure: 0.2}", ["dynamics.preset=low"], "dynamics: {preset: low}"),
    ("", ["adversary.placement.kind=degree"], "adversary: {placement: degree}"),
    ("adversary: none", ["adversary.count=1"], "adversary: {count: 1}"),
    ("adversary: {count: 2}", ["adversary=null"], ""),
    ("adversary: {count: 2}", ["adversary=None"], ""),
    ("", ["adversary.count=null"], ""),
    ("name: other\nrounds: 5", ["name=null", "rounds=null"], ""),
    ("", ["name=a=b"], "name: a=b"),
    ("model: {channels: [4, 8]}", ["model.channels.1=2"], "model: {channels: [4, 2]}"),
    ("topology: &pin {seed: 1}\ndata: *pin", ["data.seed=2"], "topology: {seed: 1}\ndata: {seed: 2}"),
]


@pytest.mark.parametrize(("text", "overrides", "same"), CASES)
def test_an_override_equals_an_edit_of_the_file(mine, text, overrides, same):
    assert mine.load(text, *overrides) == mine.load(same)


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("rounds", "expected KEY=VALUE"),
        ("=3", "expected a key"),
        ("rounds=", "expected a value"),
        ("rounds=x", "rounds: expected a whole number"),
        ("rounds.x=1", 'rounds.x: rounds has no "x"'),
        ("topology={kind: ring", "this is not valid YAML"),
        ("adversery.count=1", 'adversery: unknown key. Did you mean "adversary"?'),
        ("model.channels.2=1", 'model.channels.2: model.channels has no "2"'),
    ],
)
def test_a_bad_override_is_blamed_itself(mine, typed, problem):
    assert mine.refusal("rounds: 5\nmodel: {channels: [4]}", typed).startswith(f"--set {typed}: {problem}")


class Grid(Settings):
    vary: dict[str, list[Any]]


def test_an_override_from_another_file_keeps_that_files_line_and_folder(mine):
    mine.write("mine.yaml", "rounds: 5")
    mine.write("grids/grid.yaml", "vary:\n  data.dataset.root: [here]\n  rounds:\n    - 1e1\n    - 0")
    base, grid = read_tree(mine.path), read_tree(mine.folder / "grids/grid.yaml")
    assert validate(grid, Grid).vary == {"data.dataset.root": ["here"], "rounds": [10, 0]}

    def trial(key, index):
        return config_from(override(base, Experiment, key, grid.get("vary").get(key).value[index])).experiment

    assert trial("rounds", 0).rounds == 10
    assert trial("data.dataset.root", 0).data.dataset.root == mine.folder / "grids/here"
    assert trial("data.dataset.root", 0).rounds == 5
    with pytest.raises(InputError, match=r"grid\.yaml:5: rounds: must be at least 1"):
        trial("rounds", 1)
