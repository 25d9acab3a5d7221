"""However a run ends, it says how, and leaves a readable folder and no process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dflnet import RunError, launch
from tests.support.in_process import run_dflnet
from tests.support.launches import DFLNET, config_file, launching, on_actors, until
from tests.support.programs import require_namespaces
from tests.support.runs import ATTACK, ROOT, logged, small, summary_of, table

SLOW = {
    "rounds": 40,
    "protocol": "tests.support.probes:Slow",
    "adversary": ATTACK,
    "checkpoints": {"every": 3},
}


@pytest.mark.parametrize("request_to_end", [signal.SIGINT, signal.SIGHUP], ids=["Ctrl-C", "closed terminal"])
def test_ctrl_c_exits_130_and_the_run_resumes_on_another_engine(request_to_end, tmp_path):
    with launching(tmp_path, on_actors(**SLOW), cold=True) as run:
        run.reach(5)
        os.killpg(run.process.pid, request_to_end)  # as a terminal does
        status, output, errors = run.finish()
    assert (status, errors) == (130, "")
    assert f"dflnet resume {run.folder}" in output
    assert summary_of(run.folder)["status"] == "interrupted"
    assert table(run.folder / "metrics.csv")
    assert table(run.folder / "links.csv")

    assert run_dflnet("resume", run.folder, "--set", "runtime.engine=inline")[0] == 0
    undisturbed = launch(small(**SLOW | {"protocol": "sab"}), tmp_path / "undisturbed")
    assert summary_of(run.folder)["model_hash"] == undisturbed.summary["model_hash"]


def test_a_killed_launcher_takes_every_process_and_its_scratch_folder_along(tmp_path):
    with launching(tmp_path, on_actors(**SLOW)) as run:
        run.reach(2)
        scratch = next(
            Path(word) for p in run.family() for word in p.cmdline() if word.startswith("/tmp/dflnet-")
        )
        assert len(run.family()) > 5 + 1
        run.process.kill()
        assert run.finish()[0] == -signal.SIGKILL
    until(lambda: not scratch.exists(), 10)
    status, _, errors = run_dflnet("watch", run.folder)
    assert (status, "was killed" in errors) == (1, True)


def test_without_recovery_a_dead_node_ends_the_run_by_name(tmp_path):
    with launching(tmp_path, on_actors({"recoveries": 0}, **SLOW)) as run:
        run.reach(2)
        os.kill(run.pid_of(3), signal.SIGKILL)
        status, _, errors = run.finish()
    assert status == 1
    assert "Node 3 died" in errors
    assert "Traceback" not in errors
    assert summary_of(run.folder)["status"] == "failed"


@pytest.mark.parametrize(
    ("spins", "cause"), [(False, "Node 2 died"), (True, "Node 2 did not finish its round within 4 s")]
)
def test_a_fault_that_keeps_coming_back_ends_the_run_with_its_cause(spins, cause, tmp_path):
    runtime = {"recoveries": 1, "node_timeout": 4, "round_timeout": 4 if spins else 60}
    with launching(
        tmp_path, on_actors(runtime, protocol={"kind": "tests.support.probes:Doomed", "spins": spins})
    ) as run:
        status, _, errors = run.finish()
    assert status == 1
    assert cause in errors
    assert [(event["node"], event["round"]) for event in logged(run.folder, "node_crashed")] == [
        (2, 3),
        (2, 3),
    ]


@pytest.mark.parametrize("actor", ["NodeActor", "Coordinator"])
def test_a_process_that_freezes_while_it_starts_is_noticed_by_its_silence(actor, tmp_path):
    model = {
        "kind": "tests.support.probes:Freezes",
        "hidden": 8,
        "actor": actor,
        "mark": str(tmp_path / "mark"),
    }
    with launching(tmp_path, on_actors({"node_timeout": 4}, model=model)) as run:
        status, _, errors = run.finish()
    assert status == 0, errors
    (crash,) = logged(run.folder, "node_crashed")
    assert "has not answered for 4 s (runtime.node_timeout)" in crash["cause"]
    assert summary_of(run.folder)["model_hash"] == launch(small(), tmp_path / "plain").summary["model_hash"]


@pytest.mark.parametrize("server", ["raylet", "gcs_server"])
def test_a_killed_private_ray_ends_the_run_with_status_1_and_the_cause(server, tmp_path):
    with launching(tmp_path, on_actors(**SLOW)) as run:
        run.reach(4)
        run.kill(server)
        status, _, errors = run.finish()
    assert status == 1
    assert errors.startswith(f"The private Ray has stopped: its {server} was killed by signal 9")
    assert summary_of(run.folder)["status"] == "failed"


def test_a_program_outlives_its_private_raylet_and_launches_again(tmp_path):
    program = f"""
import dflnet, psutil

def kill_the_raylet(event):
    if event.event == "round_finished" and event.round == 3:  # a checkpoint is next
        (raylet,) = (child for child in psutil.Process().children() if child.name() == "raylet")
        raylet.kill()

try:
    dflnet.launch({on_actors(checkpoints={"every": 3})}, "run", address="local", observer=kill_the_raylet)
except dflnet.RunError as error:
    print(error)
finally:
    print(dflnet.resume("run", address="local").summary["status"])
"""
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    assert "its raylet was killed" in output and output.endswith("completed\n")


@pytest.mark.usefixtures("warm_workers")
def test_a_message_that_never_comes_does_not_hang_the_run(tmp_path):
    config = on_actors({"recoveries": 0, "node_timeout": 2}, protocol="tests.support.probes:Mute")
    with pytest.raises(RunError, match="Node 1 has waited for messages"):
        launch(config, tmp_path, address="local")


@pytest.mark.usefixtures("warm_workers")
def test_a_user_calling_exit_in_a_node_ends_the_run_with_the_traceback(tmp_path):
    with pytest.raises(RunError, match=r"(?s)Node \d failed:.*sys\.exit"):
        launch(on_actors(protocol="tests.support.probes:Quitter"), tmp_path, address="local")


def test_a_few_random_crashes_change_nothing(tmp_path):
    soak = subprocess.run(
        [sys.executable, ROOT / "tools" / "soak", "--crashes", "5", "--out", tmp_path],
        capture_output=True,
        text=True,
    )
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert "5 crashes" in soak.stdout.splitlines()[-1]


def test_a_full_disk_is_named_and_the_run_resumes(tmp_path):
    require_namespaces()
    config = small(rounds=12, model={"kind": "mlp", "hidden": 64}, checkpoints={"every": 3})
    (tmp_path / "disk").mkdir()
    # One checkpoint takes 2 MB, so the second fills the disk.
    script = """
        mount -t tmpfs -o size=3m tmpfs disk
        "$@" launch mine.yaml --out disk/run 2>errors; echo $? >status
        mount -o remount,size=30m disk
        "$@" resume disk/run && cp -r disk/run run
    """
    config_file(tmp_path, config)
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *DFLNET]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
    assert (tmp_path / "status").read_text() == "1\n"
    assert "No space left on device" in (tmp_path / "errors").read_text()
    assert logged(tmp_path / "run", "run_resumed")[0]["round"] == 3
    undisturbed = launch(config, tmp_path / "undisturbed")
    assert summary_of(tmp_path / "run")["model_hash"] == undisturbed.summary["model_hash"]
    assert table(tmp_path / "run" / "metrics.csv") == table(undisturbed.folder / "metrics.csv")
