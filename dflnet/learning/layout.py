"""The order in memory of dense layers' weights."""

from collections import Counter
from collections.abc import Iterator

from torch import nn


def store_by_input(module: nn.Module) -> None:
    """Keep each input's weights together. MKL then multiplies up to twice as fast as in torch's own order.

    Shapes and values stay. But `view` fails on such a tensor and `flatten` copies it, so a weight that the
    module's own code might handle is left alone.
    """
    uses = Counter(id(weight) for _, weight in module.named_parameters(remove_duplicate=False))
    for layer in _called_by_torch_alone(module):
        if uses[id(layer.weight)] == 1:
            layer.weight.data = layer.weight.data.T.contiguous().T


def _called_by_torch_alone(module: nn.Module) -> Iterator[nn.Linear]:
    if module._forward_pre_hooks or module._forward_hooks:
        return
    if type(module) is nn.Linear:
        yield module
    elif type(module) is nn.Sequential:
        for child in module:
            yield from _called_by_torch_alone(child)
