"""The bare arithmetic of a run, spread over all cores: no mixing, no messages, no bookkeeping."""

import multiprocessing
import os
import sys
from functools import partial
from typing import Any

import plain
import torch


def descend(weights: list[torch.Tensor], loss: torch.Tensor) -> None:
    gradients = torch.autograd.grad(loss, weights)
    with torch.no_grad():
        torch._foreach_add_(weights, gradients, alpha=-plain.LR)


def work(turns: Any, barrier: Any, model: str, rounds: int, data: str, out: str) -> None:
    torch.set_num_threads(1)
    module = plain.build(model)
    step = partial(descend, list(module.parameters()))
    for round in range(1, rounds + 1):
        while (node := turns.get()) is not None:
            plain.train_epoch(module, data, node, step)
            if round % plain.EVALUATE_EVERY == 0:
                plain.accuracy(module, data)
        if barrier.wait() == 0:
            plain.log(out, "round_finished")


def main(model: str, rounds: int, data: str, out: str) -> None:
    plain.examples(data)
    cores, context = len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")
    turns, barrier = context.SimpleQueue(), context.Barrier(cores)
    workers = [
        context.Process(target=work, args=(turns, barrier, model, rounds, data, out)) for _ in range(cores)
    ]
    for worker in workers:
        worker.start()
    for turn in [*range(plain.NODES), *[None] * cores] * rounds:
        turns.put(turn)
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4])
