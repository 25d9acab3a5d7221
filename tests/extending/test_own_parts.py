"""A user's own part of every family, in a file beside the config."""

import shutil
from pathlib import Path

import pytest

import dflnet
from tests.support import own_parts
from tests.support.runs import logged

CONFIG = """\
rounds: 4
topology: {kind: parts:Star}
data: {dataset: {kind: parts:Sides}, partition: {kind: parts:InTurn}}
model: {kind: parts:Linear}
protocol: {kind: parts:GossipTwice}
training: {optimizer: sgd, lr: 0.5}
adversary: {count: 1, placement: {kind: parts:Last}, attack: {kind: parts:Shout, volume: 50}}
defense: {kind: parts:Nearby}
runtime: {gpus_per_node: 0}
metrics: {enabled: false}
"""


@pytest.fixture
def config(tmp_path):
    folder = tmp_path / "originals"
    folder.mkdir()
    shutil.copy(own_parts.__file__, folder / "parts.py")
    (folder / "mine.yaml").write_text(CONFIG)
    return folder / "mine.yaml"


def test_they_work_together_on_actors_and_the_run_folder_launches_without_them(config, tmp_path):
    first = dflnet.launch(config, out=tmp_path / "first", address="local")
    assert len({event["pid"] for event in logged(first.folder, "node_started")}) == 3
    assert first.summary["adversaries"] == ["bo"]
    assert first.summary["adversarial_refused"] == 4 * 2  # rounds and exchanges, at the hub
    assert first.summary["honest_refused"] == 0
    assert first.summary["final_accuracy"] > 90

    shutil.rmtree(config.parent)
    again = dflnet.launch(
        first.folder / "config.yaml", tmp_path / "again", overrides=["runtime.engine=inline"]
    )
    assert again.summary["model_hash"] == first.summary["model_hash"]
    assert dflnet.load_model(first.folder, "ada").weight.shape == (2, 2)


@pytest.mark.parametrize("engine", ["inline", "actors"])
@pytest.mark.usefixtures("warm_workers")
def test_an_error_shows_the_node_and_the_users_own_line(config, tmp_path, engine):
    config.write_text(CONFIG.replace("parts:Shout, volume: 50", "parts:Faulty"))
    address = "local" if engine == "actors" else None
    with pytest.raises(dflnet.RunError) as caught:
        dflnet.launch(config, tmp_path / "run", overrides=[f"runtime.engine={engine}"], address=address)
    source = Path(own_parts.__file__).read_text().splitlines()
    number, line = next((n, text) for n, text in enumerate(source, start=1) if "2 - node.round" in text)
    message = str(caught.value)
    assert message.startswith("Node 'bo' failed in round 2")
    assert f'parts.py", line {number}, in begin_round' in message and line.strip() in message
    assert message.endswith("ZeroDivisionError: division by zero")
