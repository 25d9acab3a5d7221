"""Times a command from outside, by the `round_finished` lines in its events.jsonl."""

import ctypes
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

TICK_SECONDS = 0.005


@dataclass
class Timing:
    round_ends: list[float] = field(default_factory=list)
    """Seconds from the command's start."""
    whole: float = 0
    memory: dict[int, float] = field(default_factory=dict)
    """The most GiB of PSS, over the command's whole process tree, seen with this many rounds finished."""
    coordinator_ends: list[float] = field(default_factory=list)
    """The CPU seconds that the coordinator's process had used at each of `round_ends`."""
    summary: dict = field(default_factory=dict)

    @property
    def round(self) -> float:
        return median(later - earlier for earlier, later in pairwise(self.round_ends))

    @property
    def coordinator(self) -> float:
        """CPU seconds a round."""
        return median(later - earlier for earlier, later in pairwise(self.coordinator_ends))

    @property
    def startup(self) -> float:
        """Up to the end of round 1, less one usual round, so that work put off until round 1 counts too."""
        return self.round_ends[0] - self.round

    def memory_at(self, round: int) -> float:
        return self.memory[min(seen for seen in self.memory if seen >= round)]

    @property
    def peak(self) -> float:
        return max(self.memory.values())


def time_command(
    command: list[str],
    out: Path,
    environment: Mapping[str, str] | None = None,
    weigh_at: tuple[int, ...] | None = (),
    stop_after: int | None = None,
    watch_coordinator: bool = False,
) -> Timing:
    """With `weigh_at=None` memory is not watched. `stop_after` a round, the command is ended."""
    timing, started = Timing(), time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(
            command,
            env={**os.environ, **(environment or {})},
            cwd=out.parent,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        read, weighed, next_look, clock = 0, 0, 0.0, None
        while process.poll() is None:
            time.sleep(TICK_SECONDS)
            now, before = time.monotonic() - started, len(timing.round_ends)
            with suppress(FileNotFoundError), (out / "events.jsonl").open("rb") as events:
                events.seek(read)
                lines = events.read().rpartition(b"\n")[0]
                read += len(lines)
                timing.round_ends += [now] * lines.count(b'"round_finished"')
            if watch_coordinator and len(timing.round_ends) > before:
                clock = clock or _coordinators_clock(process)
                with suppress(OSError):  # it has ended
                    timing.coordinator_ends.append(time.clock_gettime(clock))
            if stop_after and len(timing.round_ends) >= stop_after:
                _end(process)
                return timing
            if weigh_at is None:
                continue
            # Round 2 too, since writing to pages shared with a fork takes memory that only PSS shows.
            wanted = any(before < round <= len(timing.round_ends) for round in (2, *weigh_at))
            if now > next_look or wanted:
                weighed = _weigh(process, timing, 0 if wanted else weighed)
                next_look = time.monotonic() - started + 0.5
        timing.whole = time.monotonic() - started
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{output.read()[-3000:]}")
    with suppress(FileNotFoundError):
        timing.summary = json.loads((out / "summary.json").read_text())
    return timing


def _coordinators_clock(root: psutil.Process) -> int:
    """Of its CPU time, which psutil gives only in ticks of 10 ms."""
    (found,) = (each for each in root.children(recursive=True) if each.name().startswith("ray::Coord"))
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(found.pid, ctypes.byref(clock))
    return clock.value


def _end(root: psutil.Process) -> None:
    """Wait for all of them, so that none runs into the next measurement."""
    family = [root, *root.children(recursive=True)]
    root.terminate()
    for process in psutil.wait_procs(family, timeout=5)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _weigh(root: psutil.Process, timing: Timing, weighed: int) -> int:
    """Reading PSS takes long enough to slow a run, so it is read only after unshared memory has grown by 3%."""
    with suppress(psutil.Error):
        family = [root, *root.children(recursive=True)]
        unshared = sum(info.rss - info.shared for info in (process.memory_info() for process in family))
        if unshared > 1.03 * weighed:
            rounds, size = (
                len(timing.round_ends),
                sum(process.memory_full_info().pss for process in family) / 2**30,
            )
            timing.memory[rounds] = max(size, timing.memory.get(rounds, 0))
            return unshared
    return weighed
