"""Flower's ClientApp. It is a module of its own so that its caches last from one message to the next."""

import functools

import plain
import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

app = ClientApp()
cached_module = functools.cache(plain.build)


def received_module(message: Message) -> torch.nn.Module:
    torch.set_num_threads(1)
    module = cached_module(message.content["config"]["model"])
    module.load_state_dict(message.content["arrays"].to_torch_state_dict())
    return module


@app.train()
def train(message: Message, context: Context) -> Message:
    module = received_module(message)
    optimizer = torch.optim.SGD(module.parameters(), lr=plain.LR)

    def descend(loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    plain.train_epoch(module, message.content["config"]["data"], context.node_config["partition-id"], descend)
    return Message(RecordDict({"arrays": ArrayRecord(module.state_dict())}), reply_to=message)


@app.evaluate()
def evaluate(message: Message, context: Context) -> Message:
    accuracy = plain.accuracy(received_module(message), message.content["config"]["data"])
    return Message(RecordDict({"metrics": MetricRecord({"accuracy": accuracy})}), reply_to=message)
