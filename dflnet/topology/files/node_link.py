"""Node-link JSON, as NetworkX, D3, Cytoscape and Graphology write it."""

import json
import unicodedata
from typing import Any

from dflnet.errors import InputError
from dflnet.topology.files.listing import WEIGHT_NAMES, BadLine, Listing, is_text, quote
from dflnet.topology.limits import MAX_JSON_CONTAINERS, check_limit, check_size

SHAPE = '{"nodes": [{"id": 0}, {"id": 1}], "links": [{"source": 0, "target": 1}]}'


def read_node_link(text: str) -> Listing:
    document = _fields(_parse(text))
    content = _fields(document.get("elements")) or _fields(document.get("graph"))
    if not {"links", "edges"}.isdisjoint(document):
        content = document
    nodes, links = (
        content.get("nodes", []),
        content.get("links") or content.get("edges", content.get("links")),
    )
    if not isinstance(nodes, list) or not isinstance(links, list):
        raise InputError(f"this JSON is not a node-link graph, such as {SHAPE}.")
    check_size(len(nodes), len(links))
    directed = content.get("directed", document.get("directed"))
    if _fields(document.get("options")).get("type") == "directed":  # Graphology
        directed = True
    if directed not in (None, True, False):
        raise InputError(f'"directed" is {quote(json.dumps(directed))}. Write true or false, without quotes.')

    listing = Listing(directed=None if directed is None else bool(directed))
    has_ids = True
    for position, node in enumerate(nodes):
        fields = _entry(node) if isinstance(node, dict) else {"id": node}
        has_ids &= "id" in fields or "key" in fields
        name = next((fields[key] for key in ("id", "key", "name") if key in fields), position)
        listing.add_node(_name(name), fields)
    ends = []
    for position, link in enumerate(links):
        sender, receiver = _ends(link, position, listing)
        ends.append((sender, receiver))
        listing.add_link(_name(sender), _name(receiver))
    if not nodes:
        listing.add_nodes_of_links()
    elif _are_positions(ends, listing, has_ids):
        names = list(listing.nodes)
        listing.links = [(names[sender], names[receiver]) for sender, receiver in ends]
    return listing


def _parse(text: str) -> Any:
    check_limit(text.count("{") + text.count("["), MAX_JSON_CONTAINERS, "JSON objects and lists")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BadLine(error.lineno, f"broken JSON at column {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise InputError("the JSON is past the limit of nesting.") from None
    except ValueError:
        raise InputError("the JSON holds a number with thousands of digits.") from None


def _fields(value: Any) -> dict[str, Any]:
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _entry(value: Any) -> dict[str, Any]:
    """Cytoscape wraps the fields of a node or a link in `data`."""
    fields = _fields(value)
    return _fields(fields.get("data")) | fields


def _ends(link: Any, position: int, listing: Listing) -> tuple[Any, Any]:
    if isinstance(link, list) and len(link) >= 2:
        listing.weighted |= len(link) > 2
        return link[0], link[1]
    fields = _entry(link)
    listing.weighted |= not WEIGHT_NAMES.isdisjoint(fields)
    for sender, receiver in ("source", "target"), ("from", "to"):
        if sender in fields and receiver in fields:
            return fields[sender], fields[receiver]
    raise InputError(f'link {position + 1} needs a "source" and a "target".')


def _name(value: Any) -> str:
    if isinstance(value, dict):  # D3 replaces the ends of a link by the nodes themselves
        value = value.get("id", value.get("name"))
    if isinstance(value, list):  # NetworkX writes a tuple as a list
        return str(tuple(value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if is_text(value):
        return unicodedata.normalize("NFC", value)
    if type(value) in (int, float):
        return str(value)
    raise InputError(f"{quote(json.dumps(value))} cannot be a node's id. Use a number or text.")


def _are_positions(ends: list[tuple[Any, Any]], listing: Listing, has_ids: bool) -> bool:
    """Older files point into the list of nodes by position."""
    if not all(type(end) is int and 0 <= end < len(listing.nodes) for link in ends for end in link):
        return False
    return not has_ids or listing.linked.isdisjoint(listing.nodes)
