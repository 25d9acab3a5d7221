"""Serves a run's metrics to Prometheus. Events are only filed; the work is done when someone scrapes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, generate_latest

from dflnet import events
from dflnet.monitor.metrics import Page
from dflnet.monitor.server import PageServer
from dflnet.monitor.state import RunState

PORTS = 10
"""How many ports are tried. deploy/prometheus/prometheus.yml scrapes as many."""


class Exporter:
    """Listens on the first free port from `port` on (0 picks any), or has no `url` and a `problem`."""

    def __init__(self, host: str, port: int) -> None:
        self.url: str | None = None
        self.problem: str | None = None
        self._lock = threading.Lock()
        self._state = RunState()
        self._last_progress = time.time()
        self._finished = False
        self._scraped = False
        self._last_page_served = threading.Event()
        self._server = self._listen(host, port)

    def observe(self, event: events.Event) -> None:
        with self._lock:
            self._state.fold(event)
            self._last_progress = time.time()

    def finish(self, linger: float) -> None:
        """Mark the run finished. If anyone is scraping, wait up to `linger` seconds for them to see that."""
        with self._lock:
            self._finished = True
        if self._scraped and self._server:
            self._last_page_served.wait(linger)

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None

    def _listen(self, host: str, port: int) -> PageServer | None:
        last = min(port + PORTS - 1, 65535) if port else 0
        cause: object = "there is no such port"
        for candidate in range(port, last + 1):
            try:
                server = PageServer(host, candidate, self._page)
            except (OSError, TypeError) as error:  # TypeError is socket's word for a malformed host name.
                cause = error
            else:
                self.url = server.url
                return server
        self.problem = (
            f"No metrics are served: cannot listen on {host}, ports {port} to {last}: {cause}. "
            "Set metrics.host or metrics.port."
        )
        return None

    @contextmanager
    def _page(self) -> Iterator[bytes]:
        with self._lock:
            page = Page(self._state.snapshot(), self._finished, self._last_progress)
            self._scraped = True
        registry = CollectorRegistry()
        registry.register(page)
        yield generate_latest(registry)
        if page.finished:
            self._last_page_served.set()
