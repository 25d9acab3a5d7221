"""How large a graph may be."""

from dflnet.errors import InputError

MAX_NODES = 100_000
MAX_LINKS = 2_000_000


def check_size(nodes: int = 0, links: int = 0) -> None:
    for count, limit, what in (nodes, MAX_NODES, "nodes"), (links, MAX_LINKS, "links"):
        if count > limit:
            raise InputError(f"the graph has more than {limit:,} {what}, the limit. Use a smaller one.")
