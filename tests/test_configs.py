"""The shipped configs. MNIST is not on every machine, so a small file with ten classes stands in for the data."""

import re
import shutil

import numpy as np
import pytest

from dflnet.study.grid import treatments
from dflnet.study.sweep_file import is_sweep_file, read_sweep_file
from tests.support.in_process import run_dflnet
from tests.support.runs import ROOT
from tests.support.sweeps import InProcess

SHIPPED = ROOT / "configs"
CONFIGS = sorted(str(path.relative_to(SHIPPED)) for path in SHIPPED.rglob("*.yaml"))
OFFLINE = [name for name in CONFIGS if not name.startswith("pretrained")]
SWEEPS = [name for name in CONFIGS if is_sweep_file(SHIPPED / name)]
TRIALS = {
    "maxspan_figure_3": 3 * 2 * 4 * 20,
    "maxspan_figure_4": 9 * 2 * 4 * 20,
    "maxspan_figure_5": 2 * 4 * 2 * 4 * 20,
    "maxspan_figure_6": 3 * 5 * 20,
    "maxspan_figure_7": 2 * 4 * 4 * 20,
    "maxspan_figure_8": 2 * 3 * 4 * 20,
    "maxspan_figure_9": 3 * 5 * 4 * 20,
    "maxspan_figure_10": 3 * 5 * 4 * 20,
    "bpi_fixed_bias": 6 * 7 * 5,
    "bpi_badnets": 6 * 7 * 5,
    "bpi_balance": 2 * 2 * 5,
    "bpi_balance_fixed_bias": 2 * 2 * 5,
}


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "digits.npz"
    images, labels = np.random.default_rng(0).integers(0, 256, (400, 16, 16), np.uint8), np.arange(400) % 10
    np.savez(path, x_train=images, y_train=labels, x_test=images[:20], y_test=labels[:20])
    return f"data.dataset={{kind: npz, path: '{path}'}}"


@pytest.mark.parametrize("name", OFFLINE)
def test_every_shipped_config_passes_check(name, stand_in, tmp_path):
    copy = shutil.copytree(SHIPPED, tmp_path / "configs") / name
    if name in SWEEPS:  # `check` places the adversaries of every seed
        assert len(read_sweep_file(copy).seeds) > 1
        copy.write_text(re.sub(r"(?m)^seeds:.*", "seeds: 1", copy.read_text()))
    status, output, errors = run_dflnet("check", copy, "--set", stand_in)
    assert (status, errors) == (0, "")
    assert ("# Trials" in output) == (name in SWEEPS)


@pytest.mark.parametrize("name", SWEEPS)
def test_every_sweep_runs_at_a_small_size(name, stand_in, tmp_path):
    small = [stand_in, "rounds=2", "adversary.start_round=1", "model={kind: mlp, hidden: 4}"]
    small += ["training.local_steps=1", f"topology.nodes={20 if 'bpi' in name else 10}"]
    if any(each.config.experiment.dynamics for each in treatments(read_sweep_file(SHIPPED / name))):
        small.append("dynamics.at_round=2")
    trials = InProcess().sweep(SHIPPED / name, tmp_path, *small, seeds=1).trials
    assert len(trials) > 1
    assert all(trial.figures["model_hash"] and trial.figures["adversaries"] for trial in trials)
    assert any(trial.figures["model_hash"] != trial.figures["clean_model_hash"] for trial in trials)


@pytest.mark.parametrize(("name", "trials"), TRIALS.items())
def test_the_papers_sweeps_have_the_papers_sizes_and_data(name, trials):
    file = read_sweep_file(SHIPPED / "papers" / f"{name}.yaml")
    found = treatments(file)
    assert len(found) * len(file.seeds) == trials
    assert {t.config.experiment.data.dataset.kind for t in found} == {
        "mnist" if "bpi" in name else "fashion_mnist"
    }


def test_examples_copies_every_config_and_overwrites_none(tmp_path):
    (tmp_path / "quick.yaml").write_text("mine")
    status, output, _ = run_dflnet("examples", tmp_path)
    assert status == 0 and f"Kept your own {tmp_path}/quick.yaml" in output
    differing = [name for name in CONFIGS if (tmp_path / name).read_bytes() != (SHIPPED / name).read_bytes()]
    assert differing == ["quick.yaml"] and (tmp_path / "quick.yaml").read_text() == "mine"
    assert run_dflnet("examples", tmp_path / "quick.yaml")[0] == 2
