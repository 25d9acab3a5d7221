"""What one exchange brought a node, and what its defence makes of that."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from dflnet.defenses.base import Defense, View
from dflnet.protocols.base import Payload


@dataclass(frozen=True)
class Inbox:
    own: Payload
    """What the node's protocol sent."""
    received: Mapping[int, Payload]
    """By sender, in node order: only what arrived in time and is finite."""
    link_weights: Mapping[int, float]
    """The protocol's weight for every in-neighbour, heard or not."""
    renormalizes: bool

    @property
    def senders(self) -> list[int]:
        return list(self.received)

    @property
    def weights(self) -> list[float]:
        """For each sender. The rest of 1 is the node's own."""
        missing = sum(weight for sender, weight in self.link_weights.items() if sender not in self.received)
        scale = 1 / (1 - missing) if self.renormalizes else 1
        return [self.link_weights[sender] * scale for sender in self.received]

    def without(self, senders: Collection[int]) -> Inbox:
        return replace(
            self, received={s: payload for s, payload in self.received.items() if s not in senders}
        )

    def replacing(self, senders: Collection[int], forged: Payload) -> Inbox:
        return replace(self, received={s: forged if s in senders else p for s, p in self.received.items()})


def defend(inbox: Inbox, defense: Defense, view: Callable[[Inbox, str], View]) -> tuple[Payload, list[int]]:
    """The node's new value of each part, and the senders that were turned away.

    Tracker shares are summed and other parts averaged. A message that fails in one part is refused in all.
    """
    refused: set[int] = set()
    for part in inbox.own if inbox.received else ():
        verdicts = defense.accept(view(inbox, part))
        refused.update(
            sender for sender, accepted in zip(inbox.senders, verdicts, strict=True) if not accepted
        )
    kept = inbox.without(refused) if refused else inbox
    if not kept.received:
        return inbox.own, sorted(refused)
    combined = {
        part: (defense.total if part == "tracker" else defense.aggregate)(view(kept, part))
        for part in kept.own
    }
    for part, vector in combined.items():
        if getattr(vector, "shape", None) != kept.own[part].shape:  # a number would spread over all weights
            raise TypeError(
                f"{defense.kind} must give a tensor shaped like view.own, but gave {vector!r:.80}"
            )
    return combined, sorted(refused)
