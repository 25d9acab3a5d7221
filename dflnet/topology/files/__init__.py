"""Graph files. Each format's reader gives a `Listing`, from which one function makes the graph."""

from __future__ import annotations

import io
import re
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from dflnet.deferred import nx
from dflnet.errors import InputError
from dflnet.topology.files.edge_list import read_adjacency_list, read_edge_list
from dflnet.topology.files.gml import OPENING, read_gml
from dflnet.topology.files.graphml import read_graphml
from dflnet.topology.files.listing import BadLine, Listing, to_graph
from dflnet.topology.files.matrix import read_matrix
from dflnet.topology.files.matrix_layout import find_matrix
from dflnet.topology.files.matrix_market import read_matrix_market
from dflnet.topology.files.node_link import read_node_link
from dflnet.topology.files.table import Table
from dflnet.topology.limits import MAX_FILE_BYTES

Format = Literal["graphml", "gml", "json", "matrix_market", "edge_list", "adjacency_list", "matrix"]

BY_SUFFIX: dict[str, Format] = {
    ".graphml": "graphml",
    ".gml": "gml",
    ".json": "json",
    ".adjlist": "adjacency_list",
    ".edgelist": "edge_list",
    ".edges": "edge_list",
}
BY_CONTENT: dict[str, Format] = {
    r"\A\s*<(\?xml|graphml|!)": "graphml",
    r'\A\s*(\{\s*["}]|\[\s*[\[{])': "json",
    r"(?i)\A\s*%+ ?MatrixMarket": "matrix_market",
    OPENING: "gml",
}
# These would pass for edge lists.
DOT_OR_PAJEK = r"(?im)^(strict )?(di)?graph\b[^,;\t\n]*\s?\{|^\*vertices\b"


def read_graph(
    path: str | PathLike[str],
    directed: bool | None = None,
    *,
    format: Format | None = None,
    header: bool | None = None,
) -> nx.Graph:
    """The simple graph in a file, under the file's own ids.

    `directed`, `format` and `header` (whether an edge list's first row names its columns) overrule what the
    file suggests. `graph.graph["notes"]` says what was merged or dropped.
    """
    if format not in (None, *get_args(Format)):
        raise InputError(f"unknown graph format {format!r}. Use one of {', '.join(get_args(Format))}.")
    path = Path(path).expanduser()
    try:
        data = _read_bytes(path)
        listing = _read(data, format or _guess_format(path, data), header, certain=bool(format))
        return to_graph(listing, directed, path.name)
    except BadLine as error:
        raise InputError(f"{path}:{error.line}: {error.problem}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', error)}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(
            f"the file is larger than {MAX_FILE_BYTES >> 20} MiB, which is the limit. "
            "An edge list is the most compact form."
        )
    if not data.strip():
        raise InputError("the file is empty.")
    return data


def _guess_format(path: Path, data: bytes) -> Format | None:
    """None stands for a table, which may hold either an edge list or a matrix."""
    if path.suffix.lower() in BY_SUFFIX:
        return BY_SUFFIX[path.suffix.lower()]
    start = data[:4096].decode("utf-8-sig", errors="ignore")
    if re.search(DOT_OR_PAJEK, start) or path.suffix.lower() == ".tgf":
        raise InputError(
            "TGF, DOT and Pajek files are not read. Export the graph as GraphML or as an edge list."
        )
    return next((format for pattern, format in BY_CONTENT.items() if re.search(pattern, start)), None)


def _read(data: bytes, format: Format | None, header: bool | None, certain: bool) -> Listing:
    if format == "graphml":  # XML declares its own encoding
        return read_graphml(data)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(
            'the file is not UTF-8 text. Unpack it, or save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
        ) from None
    if format == "gml":
        return read_gml(text)
    if format == "json":
        return read_node_link(text)
    if format == "matrix_market":
        return read_matrix_market(text)
    table = Table(text)
    if format == "adjacency_list":
        return read_adjacency_list(table)
    layout = None if format == "edge_list" else find_matrix(table, certain)
    return read_matrix(table, layout) if layout else read_edge_list(table, header, certain)
