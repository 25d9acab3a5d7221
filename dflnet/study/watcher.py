"""What a sweep tells whoever watches it."""

from dflnet.study.results import Outcome, Sweep


class Watcher:
    """Hears all and does nothing. The methods are in the order in which they are first called."""

    def preparing(self, task: str, done: int = 0, total: int = 0) -> None:
        """A `Progress`."""

    def planned(self, sweep: Sweep, notes: list[str]) -> None:
        """The grid is valid. `sweep` has what its folder held already."""

    def started(self, where: str) -> None:
        """Left out if nothing is missing."""

    def advanced(self, done: float, total: float) -> None:
        """The estimated work of this sitting. The total grows when a job must be repeated."""

    def retrying(self, cause: str) -> None:
        """A worker has died."""

    def recorded(self, id: str, outcome: Outcome) -> None:
        """A trial has completed or failed."""

    def finished(self, sweep: Sweep) -> None:
        """No trial is pending."""
