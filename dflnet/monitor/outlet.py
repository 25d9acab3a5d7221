"""Standard output, for a writer that may be left blocked and whose reader may go away."""

import io
import os
import select
from contextlib import suppress
from typing import TextIO


class Outlet(io.TextIOBase):
    """Writes past the stream's buffer: text stuck there, or its lock, would spoil the interpreter's exit."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._descriptor: int | None = None
        self.codec = getattr(stream, "encoding", None) or "utf-8"
        with suppress(OSError, ValueError):
            stream.flush()
            if isinstance(
                stream, io.TextIOWrapper
            ):  # A notebook's stream has a descriptor that leads elsewhere.
                self._descriptor = stream.fileno()

    def isatty(self) -> bool:
        return self._descriptor is not None and os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        with suppress(OSError, ValueError):  # No one reads any more. The run goes on.
            if self._descriptor is None:
                self._stream.write(text)
                self._stream.flush()
            else:
                _write_all(self._descriptor, text.encode(self.codec, "backslashreplace"))
        return len(text)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
