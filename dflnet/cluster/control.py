"""The coordinator's line to each node, and the launcher's to the coordinator, for commands, reports and heartbeats.

With it a round needs no Ray call, and an actor's worker stays inside one long call, where Ray's timers rest.
Like Ray's own calls it carries pickles, between the run's own processes, and opens with the run's secret.
"""

import hmac
import pickle
import secrets
import select
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ray import cloudpickle

from dflnet.cluster.mesh import listen

_INDEX = struct.Struct("<I")


class ControlAddress(NamedTuple):
    """How a client reaches its server."""

    host: str
    port: int
    secret: bytes


class Heartbeat(NamedTuple):
    activity: int | None
    """During an exchange, a number that grows while bytes move."""


class ConnectionLost(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


class ControlClient:
    """An actor's end. A thread sends heartbeats, so that a slow actor is told from a stopped one."""

    def __init__(
        self, number: ControlAddress, index: int, timeout: float, activity: Callable[[], int | None]
    ) -> None:
        link = socket.create_connection((number.host, number.port), timeout)
        link.sendall(number.secret + _INDEX.pack(index))
        self._connection, self._sending = _framed(link), threading.Lock()
        self.heart = threading.Thread(target=self._beat, args=(timeout / 5, activity), daemon=True)
        self.heart.start()

    def send(self, item: Any) -> None:
        with self._sending:
            self._connection.send(item)

    def receive(self) -> Any:
        return self._connection.recv()

    def has_item(self) -> bool:
        return self._connection.poll()

    def _beat(self, period: float, activity: Callable[[], int | None]) -> None:
        with suppress(OSError):
            while True:
                time.sleep(period)
                self.send(Heartbeat(activity()))


class ControlServer:
    """The other end of every line."""

    def __init__(self, host: str, timeout: float) -> None:
        self._listener, self._timeout = listen(host), timeout
        self._listener.setblocking(False)
        self.number = ControlAddress(host, self._listener.getsockname()[1], secrets.token_bytes(32))
        self._lines: dict[int, Connection] = {}
        self._selector = selectors.DefaultSelector()
        self.last_heard: dict[int, float] = {}

    def admit(self) -> None:
        """Take the lines of the nodes that have dialled."""
        with suppress(BlockingIOError):
            while True:
                self._accept()

    def detach(self, index: int) -> None:
        self._selector.unregister(self._lines[index])
        self._lines.pop(index).close()
        del self.last_heard[index]

    def close(self) -> None:
        for index in list(self._lines):
            self.detach(index)
        self._selector.close()
        self._listener.close()

    def send(self, index: int, item: Any, plain: bool = True) -> None:
        """An item that is not `plain` may hold a user's class, which takes the slower pickler."""
        try:
            self._lines[index].send_bytes(pickle.dumps(item) if plain else cloudpickle.dumps(item))
        except OSError:
            raise ConnectionLost(index) from None

    def wait_for(self, index: int, timeout: float) -> None:
        """Until this node has sent something. What the others send meanwhile wakes no one."""
        line = select.poll()
        line.register(self._lines[index], select.POLLIN)
        line.poll(1000 * timeout)

    def hear(self) -> Iterator[tuple[int, Any]]:
        """All that the nodes have sent."""
        while ready := self._selector.select(0):
            for key, _ in ready:
                try:
                    item = self._lines[key.data].recv()
                except EOFError, OSError:
                    raise ConnectionLost(key.data) from None
                self.last_heard[key.data] = time.monotonic()
                yield key.data, item

    def _accept(self) -> None:
        secret = self.number.secret
        with self._listener.accept()[0] as link, suppress(OSError):
            link.setblocking(True)
            # With a limit, since a node that is stopped in the middle of an item must not hold the run up.
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                link.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", int(self._timeout) + 1, 0))
            greeting = link.recv(len(secret) + _INDEX.size, socket.MSG_WAITALL)
            if hmac.compare_digest(greeting[: -_INDEX.size], secret):
                (index,) = _INDEX.unpack(greeting[-_INDEX.size :])
                self._lines[index], self.last_heard[index] = _framed(link), time.monotonic()
                self._selector.register(self._lines[index], selectors.EVENT_READ, index)


def _framed(link: socket.socket) -> Connection:
    link.setblocking(True)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Connection(link.detach())
