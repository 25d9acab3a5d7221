"""One warm parent for many private Rays, each of which would import torch anew for its own."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from dflnet.cluster.warm import WarmParent


class SharedParent:
    def __init__(self):
        self._parent = None

    def lend(self):
        """Stands in for `WarmParent()`. Closing it ends the workers, but not their parent."""
        self._parent = self._parent or WarmParent()  # here, where it gets a private Ray's environment
        folder = Path(tempfile.mkdtemp(prefix="dflnet-", dir="/tmp"))

        def close():
            for worker in psutil.Process(self._parent._process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
            shutil.rmtree(folder, ignore_errors=True)

        return SimpleNamespace(folder=folder, socket=self._parent.socket, close=close)

    def close(self):
        if self._parent:
            self._parent.close()
