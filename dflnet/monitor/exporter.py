"""Serves a run's metrics to Prometheus. Events are only filed; the work is done when someone scrapes."""

import socket
import threading
import time
from contextlib import suppress
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from dflnet import events
from dflnet.monitor.metrics import Page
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
        self.last_page_served = threading.Event()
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
            self.last_page_served.wait(linger)

    def close(self) -> None:
        if self._server:
            with suppress(OSError):  # on Linux this wakes the server, which may therefore poll seldom
                self._server.socket.shutdown(socket.SHUT_RDWR)
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def _listen(self, host: str, port: int) -> _Server | None:
        last = min(port + PORTS - 1, 65535) if port else 0
        cause: object = "there is no such port"
        for candidate in range(port, last + 1):
            try:
                server = _Server(host, candidate, self)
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

    def page(self) -> Page:
        """The metrics as they stand, for a scraper."""
        with self._lock:
            self._scraped = True
            return Page(self._state.snapshot(), self._finished, self._last_progress)


class _Server(ThreadingTCPServer):
    """prometheus_client's own server asks DNS for its name, and cannot say when a page has gone out."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, exporter: Exporter) -> None:
        self.exporter = exporter
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        name = f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self.server_address[1]}/metrics"
        threading.Thread(target=self.serve_forever, args=[2], name="dflnet-metrics", daemon=True).start()


class _Handler(MetricsHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # a scraper that gives up is no news
            super().handle()

    def do_GET(self) -> None:
        page = self.server.exporter.page()
        self.registry = CollectorRegistry()
        self.registry.register(page)
        super().do_GET()
        if page.finished:
            self.server.exporter.last_page_served.set()
