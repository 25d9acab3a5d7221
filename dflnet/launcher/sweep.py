"""`sweep`, for Python and for the command line: a study, handed Ray."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dflnet.cluster.connection import connect
from dflnet.config.sections import Runtime
from dflnet.progress import Progress
from dflnet.study.api import run_sweep
from dflnet.study.executor import Executor
from dflnet.study.results import Sweep
from dflnet.study.sweep_file import Seeds, Source
from dflnet.study.watcher import Watcher


def sweep(
    file: Source,
    out: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    seeds: Seeds | None = None,
    address: str | None = None,
    watcher: Watcher | None = None,
) -> Sweep:
    """Run the trials of a sweep that its folder lacks. `file` is a path or a mapping.

    Raises `InputError` if it cannot start, and `RunError` once the other trials have run if some have failed.
    """

    @contextmanager
    def on_ray(runtime: Runtime, progress: Progress) -> Iterator[Executor]:
        progress("Starting Ray")
        with connect(address, runtime.warm_start) as connection:
            from dflnet.cluster.executor import open_executor

            with open_executor(connection, runtime, progress) as executor:
                yield executor

    return run_sweep(file, on_ray, out, overrides, seeds, watcher)
