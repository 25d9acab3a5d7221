"""A process of its own that need not import torch, which takes most of a small run's time."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

# Not Ray, which reads its environment when it is imported.
_PRELOAD = ["torch", "scipy.sparse", "typer", "dflnet.launcher.api", "dflnet.emulator.inline", __name__]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(_PRELOAD)


class Forked:
    """`python -m module arguments` in a new session, with as much of `Popen` as the tests use."""

    def __init__(self, module, arguments, environment):
        self._folder = tempfile.TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("output", "errors")]
        for path in self._streams:
            path.touch()
        self._process = _CONTEXT.Process(target=_run, args=(module, arguments, environment, self._streams))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.returncode is not None, f"still running after {timeout} s"
        return self.returncode

    def communicate(self, timeout=None):
        self.wait(timeout)
        return tuple(path.read_text() for path in self._streams)


def _run(module, arguments, environment, streams):
    os.setsid()
    for descriptor, path in enumerate(streams, start=1):
        with path.open("a") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")
