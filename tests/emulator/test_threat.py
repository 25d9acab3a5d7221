"""An adversary differs from its clean twin only in what its attack, or the config, declares."""

import numpy as np
import pytest
import torch

import dflnet
from dflnet import InputError
from dflnet.attacks.ipm import Ipm
from dflnet.parts import Data, Dataset, Examples, Partition
from tests.support.attacks import adversary, tapped
from tests.support.blobs import Blobs
from tests.support.descent import converging
from tests.support.runs import emulate, prepare, small

COMPLETE = {"kind": "complete", "nodes": 5}
SILENT = {"kind": "gaussian", "sigma": 0}


def attacked(config):
    return emulate(config)[2][-2].stats.arms["attacked"]


@pytest.mark.parametrize("protocol", ["gossip", "sab"])
@pytest.mark.parametrize(
    ("attack", "settings", "drifts"),
    [
        (SILENT, {}, False),
        (SILENT, {"runs_defense": False}, True),
        (SILENT, {"listens_to": "honest"}, True),
        (SILENT, {"listens_to": "none"}, True),
        ({"kind": "fixed_bias", "scale": 0}, {}, True),
        ({"kind": "fixed_bias", "scale": 0}, {"runs_defense": True, "listens_to": "all"}, False),
    ],
)
def test_only_what_is_declared_parts_the_arms(protocol, attack, settings, drifts):
    config = small(
        topology=COMPLETE, protocol=protocol, defense="median", adversary=adversary(attack, (0, 1)) | settings
    )
    assert (attacked(config).evaluated.drift > 0) == drifts


def test_adversaries_are_honest_again_after_stop_round():
    config = small(protocol="gossip", adversary=adversary({"kind": "gaussian", "sigma": 1e3}, start_round=1))
    config["adversary"]["stop_round"] = 3
    config["defense"] = "balance"
    messages = tapped(config)[1]
    loud = [round for round in range(2, 7) if messages["attacked", 0, round, 0]["model"].std() > 100]
    assert loud == [2, 3]
    assert attacked(config).judged["adversarial_messages"] == 2 * 2
    config["adversary"]["stop_round"] = 1
    with pytest.raises(InputError, match="stop before it starts"):
        prepare(config)


class Diverging(Ipm):
    def begin_round(self, node):
        node.weights = torch.full_like(node.weights, float("nan"))


def test_a_forgery_goes_on_when_the_adversarys_own_model_diverges():
    def drift(kind):
        attack = {"kind": kind, "scale": 2}
        return attacked(
            small(topology=COMPLETE, protocol="gossip", adversary=adversary(attack))
        ).evaluated.drift

    assert drift(Diverging) == drift("ipm") > 0


@pytest.mark.parametrize(("returns", "active"), [(None, 1), (5, 2)])
def test_adversaries_that_never_attacked_are_counted_out(returns, active, tmp_path):
    timeline = [{"at_round": 2, "fail_nodes": [0]}]
    timeline += [{"at_round": returns, "return_nodes": [0]}] if returns else []
    config = small(adversary=adversary("gaussian", (0, 2), start_round=3), dynamics={"timeline": timeline})
    assert dflnet.launch(config, tmp_path / "run").summary["active_adversaries"] == active
    notes = [note for note in prepare(config)[0].notes if "ever attack" in note]
    assert [note[:22] for note in notes] == ([] if returns else ["1 of the 2 adversaries"])


class Floats(Dataset):
    top: float

    def load(self, progress):
        data = Blobs().load(progress)
        train, test = (
            Examples(part.inputs.astype(np.float32) * np.float32(self.top / 255), part.labels)
            for part in (data.train, data.test)
        )
        return Data(train, test, data.classes)


@pytest.mark.parametrize("top", [1, 255])
def test_attacks_on_data_go_by_its_own_range(top):
    def fitted(kind):
        config = small(data={"dataset": {"kind": Floats, "top": top}}, adversary=adversary(kind))
        scenario, shards = prepare(config)
        return scenario.attack_plans["attacked"].attack, shards.data.test

    badnets, test = fitted("badnets")
    assert (badnets.triggered(test).inputs[:, :, -3:, -3:] == top).all()
    assert fitted("fgsm")[0].span == top


def test_fgsm_with_no_power_does_next_to_nothing_unless_its_tracker_is_frozen():
    def error(**settings):
        """All nodes hold the same bowl, so an adversary that learns alone has nothing false to say."""
        attack = adversary({"kind": "fgsm", "epsilon": 0, **settings}, start_round=1)
        config = converging(rounds=80, topology=COMPLETE, adversary=attack)
        config["data"]["partition"] = {"kind": Everything}
        return attacked(config).evaluated.drift

    assert 100 * error() < error(tracker="frozen")


class Everything(Partition):
    def split(self, labels, classes, nodes, rng):
        return [np.arange(len(labels))] * nodes
