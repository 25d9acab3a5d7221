import networkx as nx
import pytest
import torch

from dflnet.defenses.base import Defense, View
from dflnet.protocols.inbox import Inbox, defend


@pytest.fixture(scope="session")
def judge():
    """What node 0 makes of `received` from nodes 1, 2, …: its new vector, and whom it refused."""

    def judge(rule, own, received, *, part="model", graph=None, weights=None, survey=None, **view):
        rule = Defense.model_validate(rule)
        senders = range(1, len(received) + 1)
        briefing = rule.brief(graph or nx.complete_graph(len(received) + 1), survey).get(0)
        view = {"memory": {}, "loss": lambda x: (x * x).sum().item(), "briefing": briefing, **view}
        inbox = Inbox(
            {part: vector(own)},
            {sender: {part: vector(values)} for sender, values in zip(senders, received, strict=True)},
            dict(zip(senders, weights or [1 / (len(received) + 1)] * len(received), strict=True)),
            renormalizes=False,
        )

        def show(inbox, part):
            vectors = [payload[part] for payload in inbox.received.values()]
            return View(inbox.own[part], vectors, inbox.senders, inbox.weights, part, **view)

        combined, refused = defend(inbox, rule, show)
        sent = [inbox.own, *inbox.received.values()]
        assert all(torch.equal(p[part], vector(v)) for p, v in zip(sent, [own, *received], strict=True))
        return combined[part].tolist(), refused

    return judge


def vector(values):
    return torch.tensor(values, dtype=torch.float32).reshape(-1)
