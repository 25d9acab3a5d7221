"""How slow start-up work tells the user what it is doing."""

import typing


class Progress(typing.Protocol):
    def __call__(self, task: str, done: int = 0, total: int = 0) -> None:
        """Report that `task` has done `done` of `total` units. A total of 0 is unknown."""


def silent(task: str, done: int = 0, total: int = 0) -> None:
    """The `Progress` of work that no one watches."""
