"""Runs on a real GPU."""

import pytest
import torch

from dflnet.emulator.inline import InlineEngine
from dflnet.emulator.loop import RoundLoop
from dflnet.learning.repeatable import repeatable
from tests.support.launches import launching
from tests.support.on_device import write_images
from tests.support.runs import ATTACK, logged, prepare, small, summary_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

# A node that finds a tensor off the device fails the run, so none of these can pass on the CPU.
PROTOCOL = {"kind": "tests.support.on_device:OnDevice", "device": "cuda"}
RETURN = {"timeline": [{"at_round": 2, "fail_nodes": [1]}, {"at_round": 4, "return_nodes": [1]}]}


def hash_of(folder, **runtime):
    folder.mkdir()
    config = small(protocol=PROTOCOL, adversary=ATTACK, dynamics=RETURN, runtime=runtime)
    with launching(folder, config, cold=True) as launch:
        status, _, errors = launch.finish()
    assert status == 0, errors
    if runtime["engine"] == "actors":
        assert all(start["gpu"] and start["gpu_share"] for start in logged(launch.folder, "node_started"))
    return summary_of(launch.folder)["model_hash"]


@pytest.fixture(scope="module")
def inline_hash(tmp_path_factory):
    return hash_of(tmp_path_factory.mktemp("cuda") / "inline", engine="inline")


def test_a_run_repeats_to_the_bit(tmp_path, inline_hash):
    assert hash_of(tmp_path / "again", engine="inline") == inline_hash


@pytest.mark.parametrize("warm_start", [True, False], ids=["forked", "cold"])
def test_actors_use_cuda_and_agree_with_the_inline_engine(tmp_path, inline_hash, warm_start):
    assert hash_of(tmp_path / "actors", engine="actors", warm_start=warm_start) == inline_hash


@pytest.mark.parametrize("model", ["mlp", "cnn", "resnet"])
def test_each_model_trains_on_the_device_with_deterministic_kernels(tmp_path, model):
    data = {"dataset": {"kind": "npz", "path": str(write_images(tmp_path))}}
    config = small(protocol=PROTOCOL, adversary=ATTACK, model={"kind": model}, data=data)
    scenario, shards = prepare(config)
    device = torch.device("cuda", 0)

    def final_models():
        with repeatable(device):
            *_, last = RoundLoop(scenario, InlineEngine(scenario, shards, device)).run()
            return {(arm, node): blob() for arm, blobs in last.models.items() for node, blob in blobs.items()}

    assert final_models() == final_models()
