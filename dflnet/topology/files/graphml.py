"""GraphML, streamed through Python's XML parser so that a limit stops the reading as soon as it is passed."""

import re
from xml.parsers import expat

from dflnet.errors import InputError
from dflnet.topology.files.listing import WEIGHT_NAMES, BadLine, Listing, quote
from dflnet.topology.limits import MAX_NESTING, check_limit

# NetworkX writes the control characters of a name as they are, and XML forbids them. They pass through the
# parser as Unicode's 32 noncharacters.
CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
STAND_IN = 0xFDD0
FROM_STAND_INS = {STAND_IN + code: code for code in range(32)}


def read_graphml(data: bytes) -> Listing:
    data = data.lstrip()
    if data.startswith(b"<?xml"):
        data = CONTROL.sub(lambda found: b"&#%d;" % (STAND_IN + found[0][0]), data, count=100_000)
    reader = _Reader()
    try:
        reader.parser.Parse(data, True)
    except expat.ExpatError as error:
        raise BadLine(error.lineno, f"broken XML: {expat.ErrorString(error.code)}.") from None
    except (LookupError, ValueError) as error:
        raise InputError(f"cannot decode the XML ({error}). Save it as UTF-8.") from None
    except InputError as error:
        raise BadLine(reader.line, str(error)) from None
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self.listing = Listing()
        self.line = 1
        self.depth = 0
        self.graphs = 0
        self.key_names: dict[str, str] = {}
        self.open_nodes: list[tuple[str, dict[str, str]]] = []
        self.groups: set[str] = set()
        self.data_name: str | None = None
        self.text: list[str] = []

        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.EntityDeclHandler = self._refuse_entity

    def finish(self) -> Listing:
        listing = self.listing
        listing.directed = bool(listing.links) or listing.directed
        if not listing.nodes:
            listing.add_nodes_of_links()
        frames = self.groups - listing.linked
        if frames:
            listing.nodes = {name: data for name, data in listing.nodes.items() if name not in frames}
            listing.remarks.append("dropped the groups that only frame other nodes")
        return listing

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.line = self.parser.CurrentLineNumber
        self.depth += 1
        check_limit(self.depth, MAX_NESTING, "levels of nesting")
        tag = tag.rpartition(" ")[2]
        if self.depth == 1 and tag != "graphml":
            raise InputError(f"this XML holds {quote(tag)}, not GraphML. Export the graph as GraphML.")
        if tag == "edge":
            link = _required(tag, attributes, "source"), _required(tag, attributes, "target")
            one_way = (
                attributes["directed"] in ("true", "1") if "directed" in attributes else self.listing.directed
            )
            self.listing.add_link(*link, two_way=not one_way)
        elif tag == "node":
            self.open_nodes.append((_required(tag, attributes, "id"), {}))
        elif tag == "data":
            self._start_data(self.key_names.get(attributes.get("key", ""), ""))
        elif tag == "key":
            key = _required(tag, attributes, "id")
            self.key_names[key] = attributes.get("attr.name", key).lower()
        elif tag == "graph":
            self._start_graph(attributes)
        elif tag == "hyperedge":
            raise InputError("a hyperedge has no meaning here. Replace it with edges.")

    def _start_graph(self, attributes: dict[str, str]) -> None:
        if self.open_nodes:
            self.groups.add(self.open_nodes[-1][0])
            return
        self.graphs += 1
        if self.graphs > 1:
            raise InputError("the file holds more than one graph. Keep one.")
        self.listing.directed = attributes.get("edgedefault", "").strip().lower() == "directed"

    def _start_data(self, name: str) -> None:
        if self.open_nodes:
            self.data_name, self.text = name, []
            self.parser.CharacterDataHandler = self.text.append
        elif name in WEIGHT_NAMES:
            self.listing.weighted = True

    def _end(self, tag: str) -> None:
        self.depth -= 1
        tag = tag.rpartition(" ")[2]
        if tag == "node":
            self.listing.add_node(*self.open_nodes.pop())
        elif tag == "data" and self.data_name is not None and self.open_nodes:
            self.open_nodes[-1][1][self.data_name] = _restored("".join(self.text).strip())
            self.data_name = self.parser.CharacterDataHandler = None

    def _refuse_entity(self, name: str, *_: object) -> None:
        self.line = self.parser.CurrentLineNumber
        raise InputError(
            f"XML entities such as {quote(name)} can expand without bound. Write out their text."
        )


def _required(tag: str, attributes: dict[str, str], name: str) -> str:
    if name not in attributes:
        raise InputError(f"this <{tag}> has no {name}.")
    return _restored(attributes[name])


def _restored(text: str) -> str:
    return text if text.isascii() else text.translate(FROM_STAND_INS)
