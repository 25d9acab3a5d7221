"""One part of each family, as a user would write them in a file beside a config."""

import networkx as nx
import numpy as np
import torch
from pydantic import Field

from dflnet.attacks.base import Attack
from dflnet.data.base import Data, Dataset, Examples, Partition
from dflnet.defenses.base import Selector
from dflnet.models.base import Model
from dflnet.placement.base import Placement
from dflnet.protocols.base import Protocol
from dflnet.topology.base import Topology


class Star(Topology):
    def build(self, rng):
        return nx.star_graph(["hub", "ada", "bo"])


class Last(Placement):
    def choose(self, site, count, rng):
        return list(site.graph)[-count:]


class Sides(Dataset):
    def load(self, progress):
        points = np.random.default_rng(0).normal(size=(400, 2)).astype(np.float32)
        examples = Examples(points, (points[:, 0] > 0).astype(np.int64))
        return Data(examples.take(np.arange(300)), examples.take(np.arange(300, 400)), classes=2)


class InTurn(Partition):
    def split(self, labels, classes, nodes, rng):
        return [np.arange(node, len(labels), nodes) for node in range(nodes)]


class Linear(Model):
    def build(self, shape, classes):
        return torch.nn.Linear(shape[0], classes)


class GossipTwice(Protocol):
    def round(self, node):
        node.train()
        for _ in range(2):
            inbox = yield {"model": node.weights}
            node.weights = node.combine(inbox)["model"]


class Shout(Attack):
    volume: float = Field(100, gt=0)

    def tamper(self, node, payload):
        return {part: -self.volume * vector for part, vector in payload.items()}


class Nearby(Selector):
    radius: float = 5

    def accept(self, view):
        return [distance <= self.radius for distance in view.distances()]


class Faulty(Attack):
    def begin_round(self, node):
        node.weights = node.weights * (1 / (2 - node.round))
