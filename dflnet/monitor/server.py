"""The metrics page's HTTP server.

prometheus_client's own asks DNS for its name when it binds, takes half a second to stop, and cannot say when
a page has gone out.
"""

import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

PageSource = Callable[[], AbstractContextManager[bytes]]
"""Yields the page, and is left once the page has been sent."""


class PageServer:
    """Serves /metrics from daemon threads. Raises OSError if the address cannot be had."""

    def __init__(self, host: str, port: int, page: PageSource) -> None:
        self.page = page
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self._listener.setblocking(False)
        name = f"[{host}]" if family == socket.AF_INET6 else host
        self.url = f"http://{name}:{self._listener.getsockname()[1]}/metrics"
        self._stop, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, name="dflnet-metrics", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with suppress(OSError), self._stop:
            self._stop.send(b".")
        self._thread.join()

    def _accept(self) -> None:
        with self._listener, self._stopped, selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._stopped, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with suppress(OSError):
                    threading.Thread(target=self._answer, args=self._listener.accept(), daemon=True).start()

    def _answer(self, connection: socket.socket, address: tuple[str, int]) -> None:
        with connection, suppress(OSError):
            _Handler(connection, address, self)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    server: PageServer  # type: ignore[assignment]
    timeout = 10

    def do_GET(self) -> None:
        if self.path.partition("?")[0] not in ("/", "/metrics"):
            self.send_error(HTTPStatus.NOT_FOUND, "The metrics are at /metrics")
            return
        with self.server.page() as body:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Scrapes are no news."""
