"""The torch settings under which one config gives the same bits every time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dflnet.deferred import torch


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Apply the settings, and afterwards give a calling program its own back."""
    on_gpu = device.type == "cuda"
    with ExitStack() as undo:
        # The order of a parallel sum depends on the number of threads.
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if on_gpu:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            undo.callback(torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled())
            torch.use_deterministic_algorithms(True)
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
            undo.enter_context(
                torch.backends.cudnn.flags(
                    enabled=True, benchmark=False, deterministic=True, allow_tf32=False
                )
            )
        undo.enter_context(torch.random.fork_rng(devices=[device] if on_gpu else []))
        undo.enter_context(torch.enable_grad())
        yield


def reseed(seed: int, device: torch.device) -> None:
    """Like `torch.manual_seed`, which is too slow for every step because it visits every backend."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
