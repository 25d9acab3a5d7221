import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflnet.config.tree import tree_of
from dflnet.errors import InputError
from dflnet.study.grid import treatments
from dflnet.study.labels import label
from dflnet.study.sweep_file import read_sweep_file
from tests.support.in_process import run_dflnet
from tests.support.sweeps import PLACEMENT, InProcess, fixed, grid, sweep_file


def points(*overrides, **sweep):
    found = treatments(read_sweep_file({"base": {}, **sweep}), overrides)
    return [(t.case, *t.values.values()) for t in found], [t.config.experiment for t in found]


def test_cases_are_crossed_with_every_varied_key_in_the_files_order():
    names, experiments = points(vary={"rounds": [9, 3], "model": ["mlp", "cnn"]}, cases={"b": {}, "a": {}})
    assert names == [(case, rounds, model) for case in "ba" for rounds in (9, 3) for model in ("mlp", "cnn")]
    assert [(e.rounds, e.model.kind) for e in experiments] == [name[1:] for name in names]


def test_a_section_is_set_before_its_keys_whatever_the_files_order():
    vary = {"topology.nodes": [6], "topology.kind": ["ring"], "topology": [{"kind": "torus", "rows": 5}]}
    (experiment,) = points(vary=vary)[1]
    assert (experiment.topology.kind, experiment.topology.nodes) == ("ring", 6)


def test_set_scales_down_what_a_case_sets():
    cases = {"long": {"rounds": 300, "topology": {"kind": "ring", "nodes": 50}}}
    (experiment,) = points("rounds=4", "topology.nodes=6", cases=cases)[1]
    assert (experiment.rounds, experiment.topology.kind, experiment.topology.nodes) == (4, "ring", 6)


def test_set_on_a_varied_key_fixes_it_and_labels_say_what_ran():
    vary = {"rounds": [30, 40], "topology": [{"kind": "ring", "nodes": 50}]}
    assert points("rounds=5", "topology.nodes=6", vary=vary)[0] == [(None, 5, "ring (nodes 6)")]


def test_set_on_a_whole_section_leaves_its_varied_keys_varied():
    experiments = points("adversary={count: 2}", vary={PLACEMENT: ["degree", "maxspan"]})[1]
    assert [(e.adversary.count, e.adversary.placement.kind) for e in experiments] == [
        (2, "degree"),
        (2, "maxspan"),
    ]


def test_set_on_a_whole_section_beats_a_case_though_a_key_inside_is_varied():
    cases = {"dense": {"topology": {"kind": "complete"}}}
    experiments = points("topology={kind: ring}", vary={"topology.nodes": [5, 6]}, cases=cases)[1]
    assert [(e.topology.kind, e.topology.nodes) for e in experiments] == [("ring", 5), ("ring", 6)]


def test_set_removes_the_adversary_though_its_placement_is_varied():
    base = {"adversary": {"count": 2}}
    names, experiments = points("adversary=null", base=base, vary={PLACEMENT: ["degree", "maxspan"]})
    assert (names, experiments[0].adversary) == ([(None, "none")], None)


@pytest.mark.parametrize("vary", [{}, {PLACEMENT: ["degree"]}])
def test_set_on_a_whole_section_brings_no_adversary_into_a_case_without(vary):
    cases = {"clean": {"adversary": None}, "attacked": {}}
    clean, attacked = points("adversary={count: 2}", vary=vary, cases=cases)[1]
    assert (clean.adversary, attacked.adversary.count) == (None, 2)


def test_set_finds_a_module_beside_the_sweep(tmp_path):
    (tmp_path / "beside.py").write_text("from dflnet.parts import Selector\nclass Mine(Selector): pass")
    file = read_sweep_file(sweep_file(tmp_path, "base: {}"))
    (treatment,) = treatments(file, ["defense.kind=beside:Mine"])
    assert treatment.config.experiment.defense.name_of_kind() == "beside:Mine"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("None", "load must give Data"),
        ("1 / 0", "ZeroDivisionError"),
        ("Data(*[Examples(np.full((50, 3), np.nan, 'f'), np.arange(50) % 2)] * 2, 2)", "must be finite"),
    ],
)
def test_a_users_dataset_is_checked_as_in_a_launch(tmp_path, answer, message):
    (tmp_path / "faulty.py").write_text(
        "import numpy as np\nfrom dflnet.parts import Data, Dataset, Examples\n"
        f"class Mine(Dataset):\n    def load(self, progress): return {answer}"
    )
    file = sweep_file(tmp_path, grid({"data": {"dataset": {"kind": "faulty:Mine"}}}))
    with pytest.raises(InputError, match=message):
        InProcess().sweep(file, tmp_path / "out")


def test_a_case_with_no_adversary_stays_without_one():
    cases = {"clean": {"adversary": None}, "attacked": {}}
    names, experiments = points("adversary.count=2", vary={PLACEMENT: ["degree", "maxspan"]}, cases=cases)
    assert names == [("clean", "none"), ("attacked", "degree"), ("attacked", "maxspan")]
    assert [e.adversary is None for e in experiments] == [True, False, False]


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/base.yaml").write_text("topology: {kind: file, path: a.csv}")
    file = sweep_file(tmp_path, "base: inner/base.yaml\ncases: {own: , other: {topology.path: b.csv}}")
    paths = [t.config.experiment.topology.path for t in treatments(read_sweep_file(file))]
    assert paths == [tmp_path / "inner/a.csv", tmp_path / "b.csv"]


@pytest.mark.parametrize(
    ("typed", "seeds"),
    [("3", [0, 1, 2]), ("7,2,7", [7, 2]), ("[42]", [42]), ("100..102", [100, 101, 102]), (range(2), [0, 1])],
)
def test_seeds_are_a_count_a_list_or_a_range(typed, seeds):
    assert read_sweep_file({"base": {}, "seeds": 9}, typed).seeds == seeds


def test_labels_read_well():
    values = [{"kind": "iid"}, {"kind": "classes", "per_node": 3}, {"preset": "low"}, fixed(1, 2), None, 0.5]
    expected = ["iid", "classes (per_node 3)", "preset low", "fixed (nodes [1, 2])", "none", 0.5]
    assert [label(tree_of(value)) for value in values] == expected


SETTINGS = st.recursive(
    st.integers(0, 2) | st.sampled_from(["x", "y", "x, b y", "[0]"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner, min_size=1),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.sampled_from("ab"), SETTINGS), unique_by=repr, max_size=8))
def test_different_mappings_never_share_a_label(mappings):
    assert len({label(tree_of(mapping)) for mapping in mappings}) == len(mappings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rounds: 5", "mine.yaml: this is no sweep"),
        ("base: {}\nvarry: {}", 'mine.yaml:2: varry: unknown key. Did you mean "vary"?'),
        ("base: gone.yaml", "gone.yaml: cannot read it"),
        ("base: mine.yaml", "mine.yaml:1: base: this is itself a sweep"),
        ("base: [1]", "mine.yaml:1: base: expected a config's file name"),
        ("base: {}\nseeds: 0", "mine.yaml:2: seeds: expected a count"),
        ("base: {}\nseeds: [1, -1]", "mine.yaml:2: seeds.1:"),
        ("base: {}\nseeds: 99999999999999999999999", "mine.yaml:2: seeds: the limit is 100,000"),
        ("vary:\n  rounds: 5", "mine.yaml:2: vary.rounds: expected a list"),
        ("vary:\n  rounds: []", "mine.yaml:2: vary.rounds: expected a list"),
        ("vary:\n  seed: [1]", "mine.yaml:2: seed: list the seeds under `seeds`"),
        ("vary:\n  roundz: [1]", "mine.yaml:2: roundz: unknown key"),
        ("vary:\n  rounds:\n    - 5\n    - five", "mine.yaml:4: rounds:"),
        ("vary: {rounds: [5]}\ncases:\n  a: {rounds: 6}", "mine.yaml:1: rounds: this is also set at"),
        ("cases: [a, b]", "mine.yaml:1: cases: expected a mapping"),
        ("seeds: 1000\nvary: {rounds: [" + "1, " * 101 + "]}", "101,000 trials, and the limit is 100,000"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, message):
    status, _, errors = run_dflnet("sweep", sweep_file(tmp_path, text), "--out", tmp_path / "out")
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert message in errors


def test_a_fault_of_the_very_last_trial_is_found_before_the_first_runs(tmp_path):
    executor = InProcess()
    with pytest.raises(
        InputError, match=r"(?s)adversary.count: 5 adversaries .*with adversary.count 5, seed 0"
    ):
        executor.sweep(grid(vary={"adversary.count": [1, 5]}), tmp_path / "out")
    assert not executor.jobs and not (tmp_path / "out").exists()


def test_a_trial_too_large_for_any_worker_is_refused(tmp_path):
    with pytest.raises(InputError, match="topology: a trial needs about"):
        InProcess(slot_bytes=1000).sweep(grid(), tmp_path)


def test_set_seed_points_to_the_option_that_works():
    with pytest.raises(InputError, match="Use --seeds"):
        points("seed=3", seeds=2)
