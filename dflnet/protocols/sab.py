"""S-AB: gradient tracking on directed graphs."""

from __future__ import annotations

from typing import ClassVar

from dflnet.deferred import torch
from dflnet.protocols.base import Exchanges, Protocol
from dflnet.protocols.participant import Participant


class Sab(Protocol):
    """Average the models, and step along a tracker of the whole network's gradient."""

    kind = "sab"
    mixing: ClassVar[str] = "uniform"
    renormalizes: ClassVar[bool] = True
    shuns_accomplices: ClassVar[bool] = False
    tracks_gradients: ClassVar[bool] = True

    def round(self, node: Participant) -> Exchanges:
        """
        send x and y / (outdeg + 1)
        x ← mean of x and the models received;  d ← y
        K times:  x ← x − step(d);  g_k ← gradient at x;  d ← g_k + y − g_old
        y ← y / (outdeg + 1) + the shares received + mean(g_k) − g_old;  g_old ← mean(g_k)
        """
        if node.attack and not node.attack.listens:
            yield from _round_alone(node, frozen=node.attack.freezes_tracker)
            return
        memory = node.memory
        if node.network_changed or "tracker" not in memory:
            _restart(node)  # Σy = Σg_old went with the nodes that left
        elif node.bounced:
            memory["tracker"] = memory["tracker"].add(memory["share"], alpha=node.bounced)
        memory["tracker"] = node.defense.temper(memory["tracker"], memory["gradient"])
        tracker, old_gradient = node.imbalance = memory["tracker"], memory["gradient"]

        memory["share"] = tracker / (node.out_degree + 1)
        inbox = yield {"model": node.weights, "tracker": memory["share"]}
        combined = node.combine(inbox)
        node.weights = combined["model"]

        correction, direction = tracker - old_gradient, tracker
        total, steps = torch.zeros_like(tracker), 0
        for batch in node.batches():
            node.step(direction)
            gradient = node.gradient(batch)
            total += gradient
            steps += 1
            direction = gradient.add_(correction)
        memory["gradient"] = total.div_(steps)
        memory["tracker"] = (combined["tracker"] + memory["gradient"]).sub_(old_gradient)


def _restart(node: Participant) -> None:
    node.memory["tracker"] = node.memory["gradient"] = node.gradient(next(node.batches("restart"))).clone()


def _round_alone(node: Participant, frozen: bool) -> Exchanges:
    """An adversary that keeps sending, but trains on its own gradients alone."""
    if "tracker" not in node.memory:
        _restart(node)
    node.imbalance = node.memory["tracker"], node.memory["gradient"]
    yield {"model": node.weights, "tracker": node.memory["tracker"] / (node.out_degree + 1)}
    total, steps = torch.zeros_like(node.memory["tracker"]), 0
    for batch in node.batches():
        gradient = node.gradient(batch)
        node.step(gradient)
        total += gradient
        steps += 1
    node.memory["gradient"] = total.div_(steps)
    if not frozen:
        node.memory["tracker"] = node.memory["gradient"]
