"""`dflnet` as a user runs it: in a process of its own, with every descendant traceable."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress

import psutil

from tests.support.forked import Forked
from tests.support.runs import ROOT, logged, small

DFLNET = [sys.executable, "-m", "dflnet"]


def on_actors(runtime=(), **sections):
    return small(runtime={"engine": "actors", "gpus_per_node": 0, **dict(runtime)}, **sections)


def config_file(folder, config):
    (folder / "mine.yaml").write_text(json.dumps(config))
    return folder / "mine.yaml"


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Launch:
    """Forked, unless it is `cold`. A cold one starts and exits as a user's does. A `prefix` implies that."""

    def __init__(self, arguments, folder, program=("dflnet",), environment=(), cold=False, prefix=()):
        self.folder, self._mark = folder, uuid.uuid4().hex
        self._seen = {}
        module, *arguments = [*program, *map(str, arguments), "--address", "local"]
        environment = os.environ | dict(environment, PYTHONPATH=str(ROOT), DFLNET_TEST_MARK=self._mark)
        if not (cold or prefix):
            self.process = Forked(module, arguments, environment)
            return
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", module, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def reach(self, round):
        def there():
            assert self.process.poll() is None, self.process.communicate()
            return any(event["round"] >= round for event in logged(self.folder, "round_finished"))

        until(there)
        self.family()

    def pid_of(self, node):
        return [event["pid"] for event in logged(self.folder, "node_started") if event["node"] == node][-1]

    def kill(self, name):
        (process,) = (process for process in self.family() if process.name() == name)
        process.kill()

    def family(self):
        """Live processes that were seen to descend from the launcher, or that carry its mark."""
        with suppress(psutil.NoSuchProcess):
            self._seen |= {
                child.pid: child for child in psutil.Process(self.process.pid).children(recursive=True)
            }
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get("DFLNET_TEST_MARK") == self._mark:
                self._seen[process.pid] = process
        return [process for process in self._seen.values() if process.is_running() and is_alive(process.pid)]

    def finish(self):
        """The exit status, the output and the errors, once no process of the run is left."""
        self.process.communicate(timeout=180)
        until(lambda: not self.family(), 10)
        return self.process.returncode, *self.process.communicate()


@contextmanager
def started(*arguments, folder, **options):
    launch = Launch(arguments, folder, **options)
    try:
        yield launch
    finally:
        for process in launch.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        launch.process.kill()
        launch.process.communicate()


def launching(tmp_path, config, **options):
    run = tmp_path / "run"
    return started("launch", config_file(tmp_path, config), "--out", run, folder=run, **options)
