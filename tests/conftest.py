import functools
import gc
import importlib.metadata
import os
import shutil
import signal
from contextlib import closing

import hypothesis
import pytest

# These take longest, so they start first, and no worker is left alone with one at the end.
LONGEST = [
    "test_ray_up.py",
    "test_combinations.py",
    "test_endings.py",
    "test_configs.py",
    "test_agreement.py",
    "test_sab_learning.py",
    "test_logical_gpus.py",
    "test_tutorials.py",
    "test_engines.py",
    "test_challenge.py",
    "test_on_ray.py",
    "test_released_examples.py",
]

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")

# In the background or under `nohup` these are ignored, and each process that a test starts would inherit that.
# A handler that does nothing is not inherited.
for request in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(request) is signal.SIG_IGN:
        signal.signal(request, lambda *_: None)

# An idle thread of torch or numpy would spin on the core that another worker needs.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

# These take a third of a small run. No test cuts the power, or installs a library.
os.fsync = os.fstat
importlib.metadata.version = functools.cache(importlib.metadata.version)
importlib.metadata.packages_distributions = functools.cache(importlib.metadata.packages_distributions)


def pytest_collection_modifyitems(items):
    rank = {name: place - len(LONGEST) for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: rank.get(item.path.name, 0))
    gc.freeze()  # or each full collection walks through all that is imported


def pytest_sessionfinish():
    gc.unfreeze()  # or extension modules report leaks


@pytest.fixture
def tmp_path(tmp_path, request):
    """Emptied as soon as its test has passed. Once the files are on the disk, deleting them takes far longer.

    pytest's own policy for this would give the next test the same path, by which users' modules are known.
    """
    failures = request.session.testsfailed
    yield tmp_path
    if request.session.testsfailed == failures:
        shutil.rmtree(tmp_path, ignore_errors=True)
        tmp_path.mkdir(exist_ok=True)


@pytest.fixture(scope="session")
def _shared_warm_parent():
    from tests.support.shared_parent import SharedParent

    with closing(SharedParent()) as parent:
        yield parent


@pytest.fixture
def warm_workers(_shared_warm_parent, monkeypatch):
    """For a private Ray whose start and end are not what is tested."""
    monkeypatch.setattr("dflnet.cluster.private.WarmParent", _shared_warm_parent.lend)
