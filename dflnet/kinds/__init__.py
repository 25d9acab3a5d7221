"""Validated settings, and the one door through which every built-in and user-written part is found."""

from dflnet.kinds.kind import Kind
from dflnet.kinds.settings import ConfigPath, NodeId, Probability, Seed, Settings

__all__ = ["ConfigPath", "Kind", "NodeId", "Probability", "Seed", "Settings"]
