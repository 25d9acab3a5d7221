"""A module whose weights are views of one vector, so that mixing, stepping and sending are single operations."""

import torch
from torch import Tensor, nn

from dflnet.errors import InputError


class FlatModel:
    """`vector` holds the trainable parameters, then the frozen ones and the floating-point buffers.

    Integer buffers are not in it: they stay local.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.parameters = [p for p in module.parameters() if p.requires_grad]
        if not self.parameters:
            raise InputError("the model has no trainable parameter")
        stored = module.state_dict().keys()
        buffers = {name: buffer for name, buffer in module.named_buffers() if name in stored}
        mixed = {name: buffer for name, buffer in buffers.items() if buffer.is_floating_point()}
        self._counters = [name for name in buffers if name not in mixed]

        tensors = [
            *self.parameters,
            *(p for p in module.parameters() if not p.requires_grad),
            *mixed.values(),
        ]
        if len({tensor.dtype for tensor in tensors}) > 1:
            raise InputError("the model mixes floating-point types. Give all its weights one type.")
        self.vector = tensors[0].new_empty(sum(tensor.numel() for tensor in tensors))
        self.trainable = self.vector[: sum(p.numel() for p in self.parameters)]
        views = views_like(self.vector, tensors)
        for tensor, view in zip(tensors, views, strict=True):
            tensor.data = view.copy_(tensor.data)
        self._mixed = dict(zip(mixed, views[len(views) - len(mixed) :], strict=True))

    def laid_out(self, draw: Tensor) -> Tensor:
        """Put a draw for each trainable weight, given row by row, into the vector's order.

        So a seed gives each weight the same number under any memory layout. Any other draw stays as it is.
        """
        if draw.shape != self.trainable.shape:
            return draw
        result = torch.empty_like(draw)
        parts = draw.split([p.numel() for p in self.parameters])
        for view, part in zip(views_like(result, self.parameters), parts, strict=True):
            view.copy_(part.view(view.shape))
        return result

    def rebind_buffers(self) -> None:
        """Take back the buffers that a forward pass has replaced rather than changed in place."""
        for name, view in self._mixed.items():
            buffer = self.module.get_buffer(name)
            if buffer.data_ptr() != view.data_ptr():
                buffer.data = view.copy_(buffer.data)

    def state(self) -> dict[str, Tensor]:
        return {"vector": self.vector, **{f"local.{n}": self.module.get_buffer(n) for n in self._counters}}

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])


def views_like(vector: Tensor, tensors: list[Tensor] | list[nn.Parameter]) -> list[Tensor]:
    """Consecutive parts of `vector`, each with the shape and the memory layout of one tensor."""
    parts = vector.split([tensor.numel() for tensor in tensors])
    return [
        part.as_strided(tensor.shape, torch.empty_like(tensor).stride())
        for part, tensor in zip(parts, tensors, strict=True)
    ]
