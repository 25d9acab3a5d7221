"""Waiting for actors without ever waiting for ever, and telling accidents from errors."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import ray

from dflnet.emulator.engine import Accident
from dflnet.errors import InputError, RunError
from dflnet.kinds import NodeId

Key = TypeVar("Key")
POLL_SECONDS = 0.5
ACTOR_OPTIONS: dict[str, Any] = {
    "num_cpus": 0,
    "concurrency_groups": {"door": 1},
    "enable_task_events": False,
}


@contextmanager
def translated(node: NodeId | None, who: str) -> Iterator[None]:
    """An error in the callee's code would only come again. Anything else that Ray reports is an accident."""
    try:
        yield
    except ray.exceptions.RayError as error:
        cause = error.cause if isinstance(error, ray.exceptions.RayTaskError) else error
        if isinstance(cause, Accident | InputError | RunError):
            raise cause from None
        if not isinstance(cause, ray.exceptions.RayError):
            raise RunError(f"{who} failed:\n{error}") from None
        raise Accident(node, f"{who} {_fate(cause)}") from None


def _fate(error: Exception) -> str:
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return (
            "was killed because its host ran out of memory. Use fewer nodes, a smaller model or more hosts."
        )
    if isinstance(error, ray.exceptions.ObjectLostError):
        return "lost data, with the process or the host that held it."
    if isinstance(error, ray.exceptions.ActorUnschedulableError):
        return "could not be started, because its host is gone."
    return "died, or its host did."


def fetch(reference: ray.ObjectRef, timeout: float) -> bytes:
    """With its arguments bound, this is a `Blob`."""
    with translated(None, "The run"):
        return ray.get(reference, timeout=timeout)


class Pulse(Generic[Key]):
    """Pings actors while a call takes long, to tell a slow one from one that is stopped or cut off."""

    def __init__(
        self, actors: Mapping[Key, Any], timeout: float, name: Callable[[Key], tuple[NodeId | None, str]]
    ):
        self._actors, self._timeout, self._name = actors, timeout, name
        self._asked = self._changed = time.monotonic()
        self._pings: dict[Key, ray.ObjectRef] = {}
        self.answers: dict[Key, Any] = {}

    @property
    def unchanged_for(self) -> float:
        """For how many seconds every actor is known to have given one and the same answer."""
        return 0 if self._pings else self._asked - self._changed

    def check(self) -> None:
        for key, ping in list(self._pings.items()):
            node, who = self._name(key)
            if ray.wait([ping], timeout=0)[0]:
                with translated(node, who):
                    answer = ray.get(self._pings.pop(key))
                if answer != self.answers.get(key):
                    self.answers[key], self._changed = answer, time.monotonic()
            elif time.monotonic() - self._asked > self._timeout:
                raise Accident(
                    node, f"{who} has not answered for {self._timeout:g} s (runtime.node_timeout)."
                )
        if not self._pings and time.monotonic() - self._asked > min(3, self._timeout / 4):
            self._pings = {key: actor.ping.remote() for key, actor in self._actors.items()}
            self._asked = time.monotonic()
