"""The network at one moment, and how it changes. Nodes are 0 to n − 1."""

from dataclasses import dataclass

Arc = tuple[int, int]


@dataclass(frozen=True)
class Change:
    """What happens before one round's exchange.

    Links are arcs here: a link of an undirected graph appears once in each direction. An arc's own state is
    separate from its ends': it carries messages while it is up and both its ends are.
    """

    nodes_failed: tuple[int, ...] = ()
    nodes_returned: tuple[int, ...] = ()
    arcs_failed: tuple[Arc, ...] = ()
    arcs_returned: tuple[Arc, ...] = ()
    """Arcs that are back, or new between nodes that have moved into range."""


Schedule = dict[int, Change]
"""By round; rounds in which nothing changes are left out."""
