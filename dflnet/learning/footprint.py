"""Try a model on one batch, before any node starts: does it work, and how much memory does it take?"""

import traceback

import numpy as np
import torch

from dflnet.data.base import Examples
from dflnet.errors import InputError, within
from dflnet.learning.batches import Batches
from dflnet.learning.learner import Learner
from dflnet.learning.repeatable import repeatable
from dflnet.learning.settings import Training
from dflnet.models.base import Footprint, Model


def measure(model: Model, training: Training, sample: Examples, classes: int) -> Footprint:
    with within("model"), repeatable(torch.device("cpu")):
        try:
            return _measure(model, training, sample, classes)
        except InputError:
            raise
        except Exception:
            shape = "×".join(map(str, sample.inputs.shape[1:]))
            raise InputError(f"it fails on inputs of {shape}:\n{traceback.format_exc()}") from None


def _measure(model: Model, training: Training, sample: Examples, classes: int) -> Footprint:
    learner = Learner(model, model.build(sample.inputs.shape[1:], classes), training)
    vector = learner.flat.vector
    saved: dict[int, int] = {}

    def count(tensor: torch.Tensor) -> torch.Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    batch = Batches(sample, vector).at(np.arange(len(sample)))
    outputs = learner.flat.module(batch.inputs)
    if not isinstance(outputs, torch.Tensor) or outputs.ndim != 2 or len(outputs) != len(sample):
        raise InputError("its module must give a tensor with one row of scores for each input.")
    if model.loss(outputs, batch.labels).ndim:
        raise InputError("its loss must be one number, the batch's mean.")
    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        learner.gradient(batch)
    saved.pop(vector.untyped_storage().data_ptr(), None)
    return Footprint(len(vector), vector.nbytes, sum(saved.values()) // len(sample))
