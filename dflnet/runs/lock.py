"""One writer for each folder. The lock ends with its process, however that ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from dflnet.errors import InputError

LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            _take(held.enter_context((folder / LOCK).open("a")), folder)
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}.") from None
        yield


def _take(file: TextIO, folder: Path) -> None:
    for _ in range(10):  # `is_locked` holds the lock for a moment, too
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
    raise InputError(f"{folder}: another dflnet process is writing this folder. Wait for it, or stop it.")


def is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
