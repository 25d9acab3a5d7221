import subprocess
import sys

from tests.support.in_process import run_dflnet


def dflnet(*arguments):
    command = [sys.executable, "-m", "dflnet", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_watch_tells_a_run_as_its_launch_did(tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        "{rounds: 4, topology: {kind: ring, nodes: 3}, model: {kind: mlp}, evaluation: {every: 2},"
        " data: {dataset: {kind: tests.support.blobs:Blobs}},"
        " adversary: {count: 1}, runtime: {engine: inline}, metrics: {enabled: false}}"
    )
    status, output, errors = run_dflnet("launch", tmp_path / "tiny.yaml", "--out", tmp_path / "run")
    watched = dflnet("watch", tmp_path / "run")
    assert (status, watched.returncode) == (0, 0), errors + watched.stderr
    lines = watched.stdout.splitlines()
    assert set(lines) <= set(output.splitlines())
    assert any(line.startswith("round 4/4  clean") for line in lines)
    assert lines[-1] == f"Run folder: {tmp_path / 'run'}"


def test_watch_refuses_a_folder_that_holds_no_run(tmp_path):
    watched = dflnet("watch", tmp_path)
    assert (watched.returncode, watched.stdout) == (2, "")
    assert str(tmp_path) in watched.stderr and "Traceback" not in watched.stderr
