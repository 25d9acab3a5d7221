"""`launch` and `resume`, for Python and for the command line."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dflnet.config.loader import load_config
from dflnet.events import Event, Observer, RunEnded, ignore, progress_for
from dflnet.launcher.backends import warming_up
from dflnet.launcher.supervisor import Supervisor
from dflnet.runs.checkpoints import Checkpoints
from dflnet.runs.creation import CONFIG, new_run, refuse_existing
from dflnet.runs.events import intact_events, read_events
from dflnet.runs.frames import as_frame
from dflnet.runs.lock import locked
from dflnet.runs.manifest import read_manifest
from dflnet.runs.migration import as_launched, migrate, own_adversaries
from dflnet.runs.summary import completed_summary
from dflnet.runs.writer import LOGGED_COLUMNS, logged_rows, metric_columns, metric_rows
from dflnet.scenario.scenario import build_scenario

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """What `launch` and `resume` give: the run's `folder`, its summary and its tables."""

    folder: Path
    summary: dict[str, Any]
    """The content of summary.json."""

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The rows of metrics.csv, with their types."""
        columns = metric_columns(read_manifest(self.folder).metrics)
        return [
            dict(zip(columns, row, strict=True)) for row in metric_rows(read_events(self.folder), columns)
        ]

    def to_pandas(self, table: str = "metrics") -> pd.DataFrame:
        """`metrics` or `logged`, with the columns of the CSV file of that name."""
        columns, events = metric_columns(read_manifest(self.folder).metrics), read_events(self.folder)
        tables = {
            "metrics": chain([columns], metric_rows(events, columns)),
            "logged": chain([LOGGED_COLUMNS], logged_rows(events)),
        }
        return as_frame(table, tables)


def launch(
    config: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    address: str | None = None,
    observer: Observer = ignore,
) -> Result:
    """Run one experiment. Raises `InputError` if it cannot start, and `RunError` if it cannot finish.

    `overrides` are `KEY=VALUE`, as for `--set`. `observer` is called with each event.
    """
    began = time.monotonic()
    loaded = load_config(config, overrides)
    target = Path(out).expanduser() if out else None
    if target:
        refuse_existing(target)
    with loaded.blame(), warming_up(loaded.experiment.runtime, address):
        scenario, shards = build_scenario(loaded.experiment, progress_for(observer))
        with new_run(target, scenario, shards) as folder:
            summary = Supervisor(folder, scenario, shards, observer, began).run(address, resumed=False)
    return Result(folder.resolve(), summary)


def resume(
    run: str | Path,
    *,
    overrides: Sequence[str] = (),
    address: str | None = None,
    observer: Observer = ignore,
    recall: Callable[[Iterable[Event]], None] = ignore,
) -> Result:
    """Continue a run from its last good checkpoint. A completed run is left as it is.

    `overrides` may change where the run executes, but not the experiment. `recall` is given the stored events.
    """
    began, folder = time.monotonic(), Path(run).expanduser()
    manifest = read_manifest(folder)
    with locked(folder):
        recall(intact_events(folder))
        summary = completed_summary(folder)
        if summary:
            if overrides:  # without any, the run's modules and files need not load any more
                loaded = load_config(folder / CONFIG, overrides)
                with loaded.blame():
                    manifest.refuse_other_settings(loaded.experiment)
            Checkpoints(folder).clear()  # in case it was killed just before doing so
            observer(RunEnded(status="completed", error=None, folder=str(folder), summary=summary))
            return Result(folder.resolve(), summary)
        loaded = load_config(folder / CONFIG, overrides)
        with loaded.blame(), warming_up(loaded.experiment.runtime, address):
            manifest.refuse_other_settings(loaded.experiment)
            is_old = manifest.format == 1 or manifest.migrated
            adversaries = own_adversaries(folder) if is_old else None
            scenario, shards = build_scenario(loaded.experiment, progress_for(observer), adversaries)
            manifest.refuse_other_inputs(scenario, shards)
            if is_old:
                scenario = as_launched(scenario)
            migrate(folder, manifest, scenario)
            summary = Supervisor(folder, scenario, shards, observer, began).run(address, resumed=True)
    return Result(folder.resolve(), summary)
