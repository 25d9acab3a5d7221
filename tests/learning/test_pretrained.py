"""Frozen weights: one copy on a host, none in a message, and the shipped example."""

import gc
import tempfile

import numpy as np
import psutil
import pytest
import safetensors.torch
import torch
from torchvision.models import resnet18

from dflnet import InputError, launch, load_data, load_model
from dflnet.learning.mapped import delete_unused, mapped
from tests.support.runs import ATTACK, ROOT, logged, small


def test_mapped_tensors_keep_their_values_and_layouts_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tensors = {
        "odd": torch.arange(3, dtype=torch.int8),
        "transposed": torch.rand(1100, 1000).T,
        "channels last": torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "scalar": torch.tensor(2.0),
        "every other": torch.rand(8)[::2],
        "empty": torch.empty(0, 3),
    }
    first, second = mapped(tensors), mapped(tensors)
    torch.testing.assert_close(first, tensors, rtol=0, atol=0)
    assert all(first[name].stride() == tensors[name].stride() for name in ("transposed", "channels last"))
    first["scalar"].add_(1)
    assert second["scalar"] == 2
    del first
    delete_unused()
    assert len(list(tmp_path.glob("*/*"))) == 1
    del second
    gc.collect()
    delete_unused()
    assert not list(tmp_path.glob("*/*"))


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells a process's share of its memory")
@pytest.mark.usefixtures("warm_workers")
def test_node_processes_share_one_backbone_and_end_on_the_inline_engines_bits(tmp_path):
    settings = small(model={"kind": "tests.support.task_models:Backbone"}, adversary=ATTACK)
    settings["training"]["init"] = "independent"
    shares = []

    def observer(event):
        if event.event == "round_finished" and event.round == 3:
            for started in logged(tmp_path / "actors", "node_started"):
                maps = psutil.Process(started["pid"]).memory_maps()
                shares.extend((each.path, each.pss) for each in maps if "dflnet-frozen" in each.path)

    settings |= {"rounds": 12, "evaluation": {"every": 12}}
    on_actors = ["runtime.engine=actors"]
    actors = launch(settings, tmp_path / "actors", overrides=on_actors, address="local", observer=observer)
    paths, sizes = zip(*shares, strict=True)
    assert (len(paths), len(set(paths))) == (5, 1)
    assert sum(sizes) < 1.01 * 4 * (257 + 2001) * 2000  # one copy of its two frozen layers
    assert actors.summary["model_hash"] == launch(settings, tmp_path / "inline").summary["model_hash"]

    row = next(row for row in reversed(actors.metrics) if row["arm"] == "clean")
    test = load_data(actors.folder).test
    outputs = load_model(actors.folder, row["node"], "clean")(torch.tensor(test.inputs) / 255)
    assert torch.nn.functional.cross_entropy(outputs, torch.tensor(test.labels)).item() == pytest.approx(
        row["loss"], 1e-4
    )


def test_the_example_sends_and_saves_only_its_head(tmp_path):
    def save_backbone():
        safetensors.torch.save_file(resnet18().state_dict(), tmp_path / "model.safetensors")

    save_backbone()
    np.savez(tmp_path / "d.npz", x=np.random.default_rng(0).random((60, 8, 8)), y=np.arange(60) % 10)
    overrides = [
        f"model.source={tmp_path}",
        f"data.dataset={{kind: npz, path: '{tmp_path}/d.npz'}}",
        *(
            "model.side=32",
            "rounds=2",
            "adversary.start_round=1",
            "adversary.count=1",
            "training.local_steps=1",
        ),
        *("topology={kind: ring, nodes: 3}", "runtime.engine=inline", "metrics.enabled=false"),
    ]
    result = launch(ROOT / "configs/pretrained/resnet_head.yaml", tmp_path / "run", overrides=overrides)
    head = 4 * (512 * 10 + 10)
    assert result.summary["sent_bytes"] / (2 * 6) == pytest.approx(head, rel=0.02)
    assert (result.folder / "models/clean/node-0.safetensors").stat().st_size < 4 * head
    assert load_model(result.folder, 0)(torch.rand(2, 1, 8, 8)).shape == (2, 10)
    save_backbone()
    with pytest.raises(InputError, match="other frozen weights"):
        load_model(result.folder, 0)
