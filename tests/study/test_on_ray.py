"""The command itself, on a private Ray."""

import os
import signal

import psutil
import pytest

from dflnet import sweep
from dflnet.cluster.allocation import Host
from dflnet.cluster.executor import cpu_capacity, gpu_capacity
from dflnet.errors import InputError
from dflnet.study.results import is_sweep, read_sweep
from tests.support.launches import is_alive, started, until
from tests.support.sweeps import InProcess, flag, grid, results, sweep_file

GIB = 2**30


def sweeping(file, out, **options):
    return started("sweep", file, "--out", out, folder=out, **options)


def completed(out):
    return sum(trial.status == "completed" for trial in read_sweep(out).trials) if is_sweep(out) else 0


@pytest.mark.parametrize(
    ("blow", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"]
)
def test_stopped_halfway_and_run_again_it_gives_the_same_results(tmp_path, blow, status):
    attack = {"kind": "tests.support.sweeps:Waits", "gate": str(tmp_path / "gate")}
    file, out = sweep_file(tmp_path, grid({"adversary": {"attack": attack}})), tmp_path / "out"
    with sweeping(file, out, cold=blow == signal.SIGINT) as run:
        until(lambda: completed(out) == 2 or run.process.poll())
        workers = [process for process in run.family() if process.cmdline()[0].startswith("ray::_work")]
        os.kill(run.process.pid, blow)
        assert run.process.wait(60) == status
        assert workers and until(lambda: not any(is_alive(worker.pid) for worker in workers), 20)
    assert completed(out) == 2

    flag(tmp_path / "gate").touch()
    InProcess().sweep(file, out)
    InProcess().sweep(file, tmp_path / "whole")
    assert results(out) == results(tmp_path / "whole")


def test_dead_workers_and_failed_trials_leave_the_rest_as_they_are_in_one_process(tmp_path):
    (tmp_path / "my_attack.py").write_text(
        "from dflnet.attacks.base import Attack\n"
        "class Double(Attack):\n"
        "    def tamper(self, node, payload):\n"
        "        return {part: 2 * value for part, value in payload.items()}\n"
    )
    kills = "tests.support.sweeps:KillsItsWorker"
    sound = ["fgsm", "my_attack:Double", {"kind": kills, "mark": str(tmp_path / "died")}]
    vary = {"adversary.attack": [*sound, kills, "tests.support.sweeps:Raises"]}
    with sweeping(sweep_file(tmp_path, grid(seeds=1, vary=vary)), tmp_path / "out") as run:
        status, output, errors = run.finish()
    assert status == 1 and errors.startswith("2 of 5 trials failed")
    assert "a private Ray" in output and "will run again" in output and "a slip of the pen" in output
    assert "\x1b" not in output and "\r" not in output

    InProcess().sweep(
        sweep_file(tmp_path, grid(seeds=1, vary={"adversary.attack": sound})), tmp_path / "plain"
    )
    *rows, died, raised = results(tmp_path / "out")
    assert rows == results(tmp_path / "plain")
    assert "died" in died["error"] and "ZeroDivisionError" in raised["error"]


def test_a_trial_that_hangs_fails_alone_and_frees_its_core(tmp_path):
    hangs = "tests.support.sweeps:Hangs"
    vary = {"adversary.attack": [hangs, {"kind": hangs, "frozen": True}, "fgsm"]}
    file = sweep_file(tmp_path, grid({"runtime": {"round_timeout": 3}}, seeds=1, vary=vary))
    one_core = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'}
    with started("sweep", file, "--out", tmp_path / "out", folder=tmp_path, environment=one_core) as run:
        status, _, errors = run.finish()
    assert status == 1 and errors.startswith("2 of 3 trials failed")
    rows = results(tmp_path / "out")
    assert [row["status"] for row in rows] == ["failed", "failed", "completed"]
    assert all("within 3 s (runtime.round_timeout)" in row["error"] for row in rows[:2])


def test_a_killed_raylet_ends_the_sweep_with_the_cause_and_fails_no_trial(tmp_path):
    attack = {"kind": "tests.support.sweeps:Waits", "gate": str(tmp_path / "gate")}
    out = tmp_path / "out"
    with sweeping(sweep_file(tmp_path, grid({"adversary": {"attack": attack}})), out) as run:
        until(lambda: completed(out) == 2 or run.process.poll())
        run.kill("raylet")
        status, _, errors = run.finish()
    assert status == 1 and errors.startswith("The private Ray has stopped")
    assert [row["status"] for row in results(out)] == ["completed", "pending"] * 2


def test_a_sweep_that_is_refused_leaves_no_warm_parent(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(InputError):
        sweep(tmp_path / "missing.yaml", tmp_path / "out", address="local")
    assert set(psutil.Process().children()) <= before


def test_a_sweeps_workers_listen_on_loopback_only(tmp_path):
    attack = {"kind": "tests.support.sweeps:Waits", "gate": str(tmp_path / "gate")}
    file, out = sweep_file(tmp_path, grid({"adversary": {"attack": attack}})), tmp_path / "out"
    with sweeping(file, out) as run:
        until(lambda: completed(out) == 2 or run.process.poll())
        workers = [process for process in run.family() if process.cmdline()[0].startswith("ray::_work")]
        hosts = {link.laddr.ip.removeprefix("::ffff:") for w in workers for link in w.net_connections()}
    assert hosts == {"127.0.0.1"}


def test_a_slot_is_a_core_with_the_least_memory_that_any_core_has():
    hosts = [Host(name, name, memory * GIB, 0, 0, []) for name, memory in [("head", 1), ("a", 40), ("b", 10)]]
    capacity = cpu_capacity(hosts, {"a": 8, "b": 4})
    assert (capacity.slots, capacity.slot_bytes, capacity.widest) == (12, 2 * GIB, 8)
    assert [capacity.width(size * GIB) for size in (1, 2, 5)] == [1, 2, 3]


@pytest.mark.parametrize(("cores", "memory", "slots"), [(6, 80, 6), (64, 80, 16), (64, 6, 4), (1, 80, 1)])
def test_jobs_share_gpus_as_far_as_cores_and_memory_allow(cores, memory, slots):
    hosts = [Host("head", "head", 8 * GIB, 0, 0, []), Host("a", "a", 256 * GIB, 2, 2, [memory * GIB] * 2)]
    assert gpu_capacity(hosts, {"head": 4, "a": cores}).slots == slots


def test_gpus_that_torch_cannot_use_do_not_count():
    assert gpu_capacity([Host("a", "a", 8 * GIB, 2, 2, [])], {"a": 4}) is None
