"""Running again, failing, and what the folder then holds."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from dflnet.errors import InputError, RunError
from dflnet.runs.lock import locked
from dflnet.study.console import SweepConsole
from dflnet.study.job import Failed
from dflnet.study.results import is_sweep, read_sweep
from tests.support.sweeps import InProcess, fixed, flag, grid, results, sweep_file

RAISES = "tests.support.sweeps:Raises"


def arms_run(source, out, *overrides, **options):
    executor = InProcess()
    executor.sweep(source, out, *overrides, **options)
    return executor.arms


class Interrupted(InProcess):
    def start(self, *job):
        if len(self.jobs) == 2:
            raise KeyboardInterrupt
        super().start(*job)


def test_an_interrupted_sweep_can_be_read_and_then_finished(tmp_path):
    source = grid(seeds=3)
    with pytest.raises(KeyboardInterrupt):
        Interrupted().sweep(source, tmp_path / "cut")
    assert [t.status for t in read_sweep(tmp_path / "cut").trials] == [
        "completed",
        "completed",
        "pending",
    ] * 2
    assert arms_run(source, tmp_path / "cut") == [2]
    arms_run(source, tmp_path / "whole")
    assert results(tmp_path / "cut") == results(tmp_path / "whole")


def test_only_added_seeds_and_values_are_run(tmp_path):
    wider = grid(seeds=3, vary={"adversary.placement": [fixed(4), fixed(0), fixed(2)]})
    assert arms_run(grid(), tmp_path / "grown") == [2, 2]
    assert arms_run(wider, tmp_path / "grown") == [1, 3, 1]  # of the last two, the longer starts first
    arms_run(wider, tmp_path / "fresh")
    assert results(tmp_path / "grown") == results(tmp_path / "fresh")


def test_a_changed_setting_runs_anew_and_loses_nothing(tmp_path):
    arms_run(grid(), tmp_path)
    before = results(tmp_path)
    assert arms_run(grid(), tmp_path, "adversary.attack.epsilon=7") == [2, 2]
    assert {row["model_hash"] for row in results(tmp_path)}.isdisjoint(row["model_hash"] for row in before)
    same = ("name=other", "runtime.engine=actors", "adversary.attack.epsilon=100.0", "checkpoints.every=1")
    assert arms_run(grid(), tmp_path, *same) == []
    assert results(tmp_path) == before


@pytest.fixture
def study(tmp_path):
    """A sweep that rests on a graph file, a data file, and a module with a sibling."""
    folder = tmp_path / "study"
    folder.mkdir()
    (folder / "net.txt").write_text("0 1\n1 2\n2 3\n")
    write_data(folder, 0)
    (folder / "my_scale.py").write_text("SCALE = 2\n")
    (folder / "my_attack.py").write_text(
        "from dflnet.attacks.base import Attack\nimport my_scale\n"
        "class Scale(Attack):\n"
        "    def tamper(self, node, payload):\n"
        "        return {part: value * my_scale.SCALE for part, value in payload.items()}\n"
    )
    base = {
        "topology": {"kind": "file", "path": "net.txt"},
        "data": {"dataset": {"kind": "npz", "path": "data.npz"}},
        "adversary": {"count": 1, "attack": "my_attack:Scale"},
    }
    sweep_file(folder, grid(base, seeds=1))
    arms_run(folder / "mine.yaml", folder / "out")
    return folder


def write_data(folder, seed):
    inputs, labels = np.random.default_rng(seed).random((80, 6), np.float32), np.arange(80) % 2
    np.savez(folder / "data.npz", x_train=inputs, y_train=labels, x_test=inputs, y_test=labels)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: (folder / "net.txt").write_text("0 1\n1 2\n2 3\n3 0\n"),
        lambda folder: write_data(folder, 1),
        lambda folder: (folder / "my_scale.py").write_text("SCALE = 3\n"),
    ],
    ids=["graph", "data", "module"],
)
def test_a_changed_file_never_reuses_a_result(study, change):
    before = results(study / "out")
    change(study)
    assert arms_run(study / "mine.yaml", study / "out") == [2]
    assert results(study / "out")[0]["model_hash"] != before[0]["model_hash"]


def test_a_study_keeps_its_results_when_it_moves(study, tmp_path):
    moved = shutil.move(study, tmp_path / "elsewhere")
    assert arms_run(moved / "mine.yaml", moved / "out") == []


def test_a_graph_that_changes_during_the_sweep_fails_its_trials(study):
    class Meddling(InProcess):
        def start(self, *job):
            (study / "net.txt").write_text("0 1\n0 2\n0 3\n")
            super().start(*job)

    with pytest.raises(RunError, match="2 of 4"):
        Meddling().sweep(study / "mine.yaml", study / "new", seeds=2)
    assert "changed since the sweep began" in results(study / "new")[1]["error"]


def test_a_failing_arm_takes_no_other_along_and_is_tried_again_next_time(tmp_path):
    attacks = ["fgsm", {"kind": RAISES, "unless": str(tmp_path / "fixed")}, "label_flip"]
    source, out = grid(seeds=1, vary={"adversary.attack": attacks}), tmp_path / "out"
    with pytest.raises(RunError, match="1 of 3 trials failed"):
        arms_run(source, out)
    assert [row["status"] for row in results(out)] == ["completed", "failed", "completed"]
    assert results(out)[1]["error"].endswith("in round 3: ZeroDivisionError: a slip of the pen")
    assert "begin_round" in read_sweep(out).trials[1].error

    flag(tmp_path / "fixed").touch()
    assert arms_run(source, out) == [1]
    arms_run(source, tmp_path / "fresh")
    assert results(out) == results(tmp_path / "fresh")


def test_a_worker_that_keeps_dying_is_given_up(tmp_path):
    class Dying(InProcess):
        def perform(self, job, data):
            return [Failed("A worker died.", crashed=True)]

    executor = Dying()
    with pytest.raises(RunError, match="2 of 2"):
        executor.sweep(grid(seeds=1), tmp_path, "runtime.recoveries=2")
    assert executor.arms == [2] + [1] * 6


def test_damaged_files_are_written_anew(tmp_path):
    first = InProcess().sweep(grid(), tmp_path).trials[0]
    before = results(tmp_path)
    (tmp_path / "trials" / f"{first.id}.json").write_text('{"status": "comp')
    (tmp_path / "sweep.json").write_text("[")
    with pytest.raises(InputError, match="damaged"):
        read_sweep(tmp_path)
    assert arms_run(grid(), tmp_path) == [1]
    assert results(tmp_path) == before


def test_folders_that_are_not_this_sweeps_to_write_are_refused(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not a sweep's folder"):
        arms_run(grid(), tmp_path)
    (tmp_path / "sweep.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer dflnet"):
        arms_run(grid(), tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"

    (tmp_path / "busy").mkdir()
    with locked(tmp_path / "busy"), pytest.raises(InputError, match="another dflnet process"):
        arms_run(grid(), tmp_path / "busy")


def test_the_default_folder_is_the_same_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = sweep_file(tmp_path, grid(seeds=1))
    assert (arms_run(file, None), arms_run(file, None)) == ([2], [])
    assert is_sweep(tmp_path / "sweeps/mine") and not is_sweep(tmp_path)


def test_the_table_has_the_means_and_odd_names_stay_text(tmp_path):
    screen, source = io.StringIO(), grid(vary={}, cases={"=1+1\x1b[2J": {}})
    first, second = InProcess().sweep(source, tmp_path, observer=SweepConsole(screen)).trials
    keys = ("final_accuracy", "clean_final_accuracy", "aal", "final_macro_f1", "majority_share")
    means = [(first.figures[key] + second.figures[key]) / 2 for key in keys]
    rows = [line.split() for line in screen.getvalue().splitlines()]
    assert ["=1+1\\x1b[2J", "2", *(f"{mean:.1f}" for mean in means)] in rows
    assert results(tmp_path)[0]["case"].startswith("'=1+1")


def test_reading_needs_neither_torch_nor_ray(tmp_path):
    arms_run(grid(seeds=1), tmp_path)
    program = (
        "import sys; from dflnet.study.results import read_sweep;"
        "print(len(read_sweep(sys.argv[1]).trials), {'torch', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "2 set()\n"
