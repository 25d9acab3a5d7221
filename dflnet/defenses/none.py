"""No defence."""

from dflnet.defenses.base import Selector


class NoDefense(Selector):
    """Average every message that arrives."""

    kind = "none"
