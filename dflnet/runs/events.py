"""Reading events.jsonl, after a run or during it."""

import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from dflnet.errors import InputError, RunError
from dflnet.events import Event, RoundEvent, RunEnded
from dflnet.runs.lock import is_locked
from dflnet.runs.manifest import read_manifest
from dflnet.runs.summary import completed_summary

EVENTS = "events.jsonl"


def read_events(folder: Path) -> Iterator[Event]:
    with _open(folder) as file:
        yield from _whole_lines(file)


def intact_events(folder: Path) -> Iterator[Event]:
    """The events up to the first damaged line. After a power cut, the file's end can hold anything."""
    try:
        yield from read_events(folder)
    except InputError:
        return


def follow(folder: Path) -> Iterator[Event]:
    """Every event of a run, as it is written, up to `RunEnded`."""
    read_manifest(folder)
    landmarks = 0
    while True:
        with _open(folder) as file:
            # Rolling back replaces the file, but keeps all that is not a round's. Go on after the last of those.
            to_skip = landmarks
            while _is_current(file):
                alive = is_locked(folder)
                for event in _whole_lines(file):
                    counts = not isinstance(event, RoundEvent | RunEnded)
                    if to_skip:
                        to_skip -= counts
                        continue
                    landmarks += counts
                    stopped = isinstance(event, RunEnded) and event.status != "completed"
                    if stopped and (is_locked(folder) or not _is_current(file)):
                        continue  # either it is resumed, or we look again in a moment
                    yield event
                    if isinstance(event, RunEnded):
                        return
                if not alive and _is_current(file):
                    yield _ending(folder)
                    return
                time.sleep(0.2)


def _ending(folder: Path) -> RunEnded:
    for event in read_events(folder):
        if isinstance(event, RunEnded):
            return event
    if summary := completed_summary(folder):  # killed between the summary and the last event
        return RunEnded(status="completed", error=None, folder=str(folder), summary=summary)
    raise RunError(f"{folder}: the run was killed before it ended. `dflnet resume` continues it.")


def _open(folder: Path) -> BinaryIO:
    try:
        return (folder / EVENTS).open("rb")
    except OSError as error:
        raise InputError(f"{folder / EVENTS} cannot be read: {error.strerror}.") from None


def _is_current(file: BinaryIO) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), Path(file.name).stat())
    except FileNotFoundError:
        return False


def _whole_lines(file: BinaryIO) -> Iterator[Event]:
    while line := file.readline():
        if not line.endswith(b"\n"):
            file.seek(-len(line), os.SEEK_CUR)  # still being written
            return
        try:
            yield _adapter().validate_json(line)
        except ValidationError:
            raise InputError(f"{file.name} is damaged near byte {file.tell() - len(line)}.") from None


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
