"""A user's own network."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from dflnet.deferred import nx
from dflnet.errors import within
from dflnet.kinds import ConfigPath
from dflnet.topology.base import Topology
from dflnet.topology.files import Format, read_graph


class File(Topology):
    """A graph file: GraphML, GML, node-link JSON, an edge list, an adjacency matrix or Matrix Market."""

    kind: ClassVar[str] = "file"

    path: ConfigPath = Field(description="the graph file")
    directed: bool | None = Field(None, description="whether links go one way; by default, as the file says")
    format: Format | None = Field(None, description="by default, told from the file's name and content")
    header: bool | None = Field(None, description="whether an edge list's first row names its columns")

    def build(self, rng: np.random.Generator) -> nx.Graph:
        with within("path"):
            return read_graph(self.path, self.directed, format=self.format, header=self.header)
