"""What the attacks on messages share: which numbers of a message they may change."""

from __future__ import annotations

from abc import abstractmethod
from typing import Literal

from pydantic import Field

from dflnet.attacks.base import Attack
from dflnet.data.base import Examples
from dflnet.deferred import torch
from dflnet.errors import SettingError
from dflnet.protocols.base import Payload, Protocol
from dflnet.protocols.participant import Participant


class MessageAttack(Attack):
    """Changes trainable weights only. A negative BatchNorm variance would make any attack look total."""

    parts: Literal["all", "model", "tracker"] = Field("all", description="what it changes in a message")

    def check(self, protocol: Protocol, examples: Examples, classes: int) -> None:
        if self.parts == "tracker" and not protocol.tracks_gradients:
            raise SettingError("parts", f"{protocol.name_of_kind()} sends no tracker. Use all, or run sab.")

    def exposed(self, node: Participant, payload: Payload) -> Payload:
        """The numbers of `payload` that the attack may change."""
        trainable = len(node.learner.flat.trainable)
        return {
            part: vector[:trainable] if part == "model" else vector
            for part, vector in payload.items()
            if self.parts in ("all", part)
        }


def overwritten(payload: Payload, changes: Payload) -> Payload:
    """A copy of `payload`, with the start of each changed part replaced."""
    return payload | {part: torch.cat([new, payload[part][len(new) :]]) for part, new in changes.items()}


class Tampering(MessageAttack):
    """Trains honestly, and alters each vector on its way out."""

    @abstractmethod
    def alter(self, node: Participant, part: str, vector: torch.Tensor) -> torch.Tensor: ...

    def tamper(self, node: Participant, payload: Payload) -> Payload:
        exposed = self.exposed(node, payload)
        return overwritten(payload, {part: self.alter(node, part, true) for part, true in exposed.items()})
