"""The work that every side does, as a torch user would write it. It needs only torch and NumPy."""

import functools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

NODES, DEGREE, BATCH, LR, EVALUATE_EVERY = 25, 4, 64, 0.05, 5


def build(model: str) -> nn.Module:
    if model == "mlp":
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    blocks = [
        (nn.Conv2d(i, o, 5), nn.Dropout(0.1), nn.ReLU(), nn.MaxPool2d(2)) for i, o in ((1, 16), (16, 32))
    ]
    return nn.Sequential(
        *blocks[0], *blocks[1], nn.Flatten(), nn.Linear(512, 64), nn.ReLU(), nn.Linear(64, 10)
    )


@functools.cache
def examples(file: str) -> dict[str, torch.Tensor]:
    """Read once in each process. The training set is already shuffled."""
    return {name: torch.from_numpy(array) for name, array in np.load(file).items()}


def train_epoch(module: nn.Module, file: str, node: int, descend: Callable[[torch.Tensor], None]) -> None:
    inputs, labels = (examples(file)[name].chunk(NODES)[node] for name in ("x_train", "y_train"))
    module.train()
    for rows in torch.randperm(len(labels)).split(BATCH):
        descend(
            nn.functional.cross_entropy(module(inputs.index_select(0, rows).float().div_(255)), labels[rows])
        )


def accuracy(module: nn.Module, file: str) -> float:
    data = examples(file)
    module.eval()
    with torch.no_grad():
        outputs = torch.cat([module(inputs.float().div_(255)) for inputs in data["x_test"].split(250)])
    return 100 * (outputs.argmax(1) == data["y_test"]).float().mean().item()


def log(folder: str, event: str) -> None:
    """Mark a moment as dflnet's run folder does, so that one stopwatch serves every side."""
    Path(folder).mkdir(exist_ok=True)
    with Path(folder, "events.jsonl").open("a") as file:
        print(json.dumps({"event": event}), file=file)
