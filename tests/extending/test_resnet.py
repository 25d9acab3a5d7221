"""A ResNet on a user's own images."""

import numpy as np
import pytest
import torch
from PIL import Image

import dflnet
from dflnet.errors import InputError
from dflnet.models.resnet import Resnet
from tests.support.attacks import adversary
from tests.support.runs import small


def test_the_default_is_resnet_20_with_projection_shortcuts():
    def convolution(depth, width, kernel=3):
        return depth * width * kernel**2 + 2 * width

    stages = 6 * convolution(16, 16) + sum(
        convolution(w // 2, w) + convolution(w // 2, w, 1) + 5 * convolution(w, w) for w in (32, 64)
    )
    module = Resnet().build((3, 32, 32), 10)
    assert sum(p.numel() for p in module.parameters()) == convolution(3, 16) + stages + 64 * 10 + 10
    assert module.features(torch.zeros(1, 3, 32, 32)).shape == (1, 64, 8, 8)


@pytest.mark.parametrize("shape", [(1, 28, 28), (4, 7, 33), (3, 1, 2), (1, 3, 3)])
def test_it_trains_on_a_single_image_of_any_shape(shape):
    assert Resnet(blocks=1).build(shape, 5).train()(torch.rand(1, *shape)).shape == (1, 5)


def test_rows_of_features_are_refused():
    with pytest.raises(InputError, match=r"resnet needs images.*Use mlp"):
        Resnet().build((64,), 10)


def save_images(folder, count, rng):
    """Noise in which the channel of the class is a little brighter."""
    labels = np.arange(count) % 3
    images = (rng.integers(0, 200, (count, 10, 12, 3)) + 20 * np.eye(3)[labels, None, None]).astype(np.uint8)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / "abc"[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "abc"[label] / f"{number}.png")
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255, torch.from_numpy(labels)


@pytest.mark.usefixtures("warm_workers")
def test_both_engines_train_it_to_the_same_models_and_those_give_the_reported_accuracy(tmp_path):
    rng = np.random.default_rng(0)
    save_images(tmp_path / "images/train", 150, rng)
    inputs, labels = save_images(tmp_path / "images/test", 90, rng)
    config = small(
        rounds=8,
        topology={"kind": "ring", "nodes": 3},
        data={"dataset": {"kind": "image_folder", "path": str(tmp_path / "images")}},
        model={"kind": "resnet", "channels": [8, 16], "blocks": 1},
        training={"lr": 0.01, "batch_size": 16},
        adversary=adversary("badnets", start_round=6),
    )
    inline = dflnet.launch(config, tmp_path / "inline")
    actors = dflnet.launch(config, tmp_path / "actors", overrides=["runtime.engine=actors"], address="local")
    for name in ("model_hash", "clean_model_hash"):
        assert actors.summary[name] == inline.summary[name]
    assert actors.summary["clean_final_accuracy"] > 60  # guessing gives 33

    final = [row for row in actors.metrics if row["round"] == 8]
    assert len(final) == 2 * 3
    for row in final:
        scores = dflnet.load_model(actors.folder, row["node"], row["arm"])(inputs)
        assert 100 * (scores.argmax(1) == labels).double().mean().item() == pytest.approx(row["accuracy"])
        assert torch.nn.functional.cross_entropy(scores, labels).item() == pytest.approx(
            row["loss"], rel=1e-3
        )
