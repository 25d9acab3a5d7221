"""The console: a live picture on a terminal, plain lines anywhere else.

The caller only files each event. Another thread draws and writes, so a slow terminal slows no run.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from dflnet import events
from dflnet.monitor.history import History
from dflnet.monitor.lines import Narrator, announcement, closing
from dflnet.monitor.outlet import Outlet
from dflnet.monitor.state import RunState

FRAME_SECONDS = 0.33
CLOSING_SECONDS = 5
"""How long the last lines may wait for a terminal or a pipe that takes nothing."""
BACKLOG_LINES = 100_000


class RunConsole:
    """Call it with each event."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        live = outlet.isatty() and outlet.codec.lower().startswith("utf") and os.environ.get("TERM") != "dumb"
        self._narrator = None if live else Narrator()
        self._state = RunState()
        self._history = History()
        self._lines: deque[str] = deque(maxlen=BACKLOG_LINES)
        self._lock = threading.Lock()
        self._news = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._draw if live else self._print, daemon=True)
        self._thread.start()

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            self._state.fold(event)
            self._history.fold(event)
            if self._narrator:
                self._lines += self._narrator.tell(event, self._state, self._history)
            else:
                self._lines += announcement(event)
            if self._lines or not self._narrator:
                self._news.set()

    def replay(self, past: Iterable[events.Event]) -> None:
        """Take in a run's stored events in silence. Where it ran then, and how it ended, no longer hold."""
        stale = (events.ClusterFound, events.ExporterStarted, events.RunEnded)
        for event in past:
            if not isinstance(event, stale):
                with self._lock:
                    self._state.fold(event)
                    self._history.fold(event)

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            self._news.set()
        self._thread.join(CLOSING_SECONDS)

    def _take_lines(self) -> list[str]:
        self._news.clear()
        lines = list(self._lines)
        self._lines.clear()
        return lines

    def _print(self) -> None:
        last = False
        while not last:
            self._news.wait()
            with self._lock:
                last = self._closing.is_set()
                lines = self._take_lines() + (closing(self._state) if last else [])
            self._outlet.write("".join(f"{line}\n" for line in lines))

    def _draw(self) -> None:
        from dflnet.monitor.screen import Screen  # Plain lines need none of Rich.

        with Screen(self._outlet) as screen:
            last = False
            while not last:
                last = self._closing.wait(FRAME_SECONDS)
                if self._news.is_set() or screen.resized:
                    with self._lock:
                        lines = self._take_lines()
                        state, history = self._state.snapshot(), self._history.snapshot()
                    screen.show(lines, state, history)
            screen.finish(self._state)


@contextmanager
def open_console(stream: TextIO | None = None) -> Iterator[RunConsole]:
    """Show a run on `stream`, by default standard output. The result is printed on leaving."""
    console = RunConsole(Outlet(stream or sys.stdout))
    try:
        yield console
    finally:
        console.close()
