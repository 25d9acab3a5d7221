"""Each task from a file to its metrics, which scikit-learn computes again on the exported models."""

import inspect
import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import datasets, metrics
from sklearn.neural_network import MLPClassifier, MLPRegressor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dflnet import InputError, launch, load_data, load_model, resume
from dflnet.data.base import DataSpec
from dflnet.learning.augment import crop, flip
from dflnet.learning.classification import Classification
from dflnet.learning.settings import TEST_BATCH
from tests.support.in_process import run_dflnet
from tests.support.runs import prepare, small, stop_at, table
from tests.support.sweeps import InProcess

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4)).astype("f4")
TWO, THREE = (X[:, 0] > X[:, 1]).astype(int), X[:, :3].argmax(1)
TOKENS = RNG.integers(0, 9, (600, 5)).astype("u1")
QUIET = {"runtime": {"engine": "inline", "gpus_per_node": 0}, "metrics": {"enabled": False}}


def own(name, **settings):
    return {"kind": f"tests.support.task_models:{name}", **settings}


@pytest.fixture
def config(tmp_path):
    def config(arrays, model=None, dataset=None, data=None, **sections):
        np.savez(tmp_path / "d.npz", **arrays)
        source = {
            "dataset": {"kind": "npz", "path": str(tmp_path / "d.npz"), **(dataset or {})},
            **(data or {}),
        }
        ring = {"rounds": 20, "topology": {"kind": "ring", "nodes": 3}, "protocol": "gossip"}
        return (
            ring
            | QUIET
            | {"data": source, "training": {"lr": 0.05}}
            | ({"model": model} if model else {})
            | sections
        )

    return config


def outputs_of(folder, node, examples, arm="attacked"):
    with torch.no_grad():
        return load_model(folder, node, arm)(torch.tensor(examples.inputs)).numpy()


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "diabetes"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_bare_config_matches_scikit_learns_mlp_and_its_metrics(tmp_path, name):
    getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(tmp_path / "t.csv", index=False)
    dataset = {"kind": "table", "path": str(tmp_path / "t.csv"), "label": "target"}
    result = launch(
        {"data": {"dataset": dataset}, "topology": {"kind": "ring", "nodes": 4}} | QUIET, tmp_path / "run"
    )
    data, summary = load_data(result.folder), result.summary
    truth, outputs = data.test.labels, [outputs_of(result.folder, node, data.test) for node in range(4)]
    if name == "diabetes":
        scorers = {
            "r2": metrics.r2_score,
            "mse": metrics.mean_squared_error,
            "mae": metrics.mean_absolute_error,
        }
        for key, scorer in scorers.items():
            assert summary[f"final_{key}"] == pytest.approx(
                np.mean([scorer(truth, o) for o in outputs]), 1e-5
            )
        theirs = MLPRegressor(max_iter=2000, random_state=0).fit(data.train.inputs, data.train.labels)
        assert summary["final_r2"] > theirs.score(data.test.inputs, truth) - 0.05
        return
    answers = [each.argmax(1) for each in outputs]
    f1 = np.mean([metrics.f1_score(truth, each, average="macro") for each in answers])
    recall = np.mean([metrics.recall_score(truth, each, average=None) for each in answers], axis=0)
    assert summary["final_accuracy"] == pytest.approx(100 * np.mean(np.equal(answers, truth)))
    assert summary["final_macro_f1"] == pytest.approx(100 * f1)
    assert [summary[f"recall.{label}"] for label in range(data.classes)] == pytest.approx(100 * recall)
    theirs = MLPClassifier(random_state=0).fit(data.train.inputs, data.train.labels)
    assert summary["final_accuracy"] > 100 * theirs.score(data.test.inputs, truth) - 3


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (own("OwnBce", outputs=1), TWO),
        (own("Linear", outputs=1, form="squeezed"), TWO),
        (own("TwoHeads"), THREE),
        (own("Linear", form="tuple"), THREE),
        (own("Linear", form="dict"), THREE),
    ],
)
def test_one_logit_tuples_and_dicts_train(config, tmp_path, model, y):
    assert launch(config({"x": X, "y": y}, model), tmp_path / "run").summary["final_accuracy"] > 92


def test_tokens_reach_the_built_in_lstm_as_integers(config, tmp_path):
    settings = config({"x": TOKENS, "y": TOKENS[:, -1] % 3}, dataset={"inputs": "tokens"})
    assert launch(settings, tmp_path / "run").summary["final_accuracy"] == 100


def test_each_position_is_trained_and_scored_unless_it_has_no_label(config, tmp_path):
    previous = np.roll(TOKENS, 1, axis=1).astype(int)
    previous[:, 0] = -100
    flipping = {"count": 1, "start_round": 19, "attack": {"kind": "label_flip", "source": 1, "target": 2}}
    settings = config({"x": TOKENS, "y": previous}, dataset={"inputs": "tokens"}, adversary=flipping)
    summary = launch(settings, tmp_path / "run").summary
    assert (summary["clean_final_accuracy"], summary["clean_asr"]) == (100, 0)


@pytest.mark.parametrize(
    ("model", "y", "key", "floor"),
    [(own("Signals"), "sign", "final_accuracy", 95), (None, "mean", "final_r2", 0.9)],
)
def test_sequences_keep_their_shape(config, tmp_path, model, y, key, floor):
    level = RNG.normal(size=300)
    x = RNG.normal(size=(300, 12, 64)) / 4 + level[:, None, None]
    arrays = {"x": x, "y": level > 0 if y == "sign" else level}
    settings = config(arrays, model, {"inputs": "sequences"}, training={"lr": 0.01})
    assert launch(settings, tmp_path / "run").summary[key] > floor


def test_named_inputs_arrive_as_keywords(config, tmp_path):
    arrays = {"ids": TOKENS, "age": X[:, 0], "y": TOKENS[:, 0] % 2 * 2 - 1 + X[:, 0] * 2 > 0}
    settings = config(arrays, own("Named"), {"inputs": {"ids": "tokens", "age": "features"}})
    assert launch(settings, tmp_path / "run").summary["final_accuracy"] > 93
    assert load_model(tmp_path / "run", 0)(age=torch.ones(1, 1), ids=torch.ones(1, 5).long()).shape == (1, 2)


def test_a_regression_follows_a_metric_where_low_is_good_in_a_launch_and_a_sweep(tmp_path):
    attack = {"count": 1, "start_round": 25, "attack": {"kind": "gaussian", "sigma": 1}}
    settings = small(
        rounds=30,
        data={"dataset": own("Line")},
        model=own("Linear"),
        training={"lr": 0.1},
        protocol="gossip",
        adversary=attack,
        evaluation={"every": 1, "metric": "mae"},
    )
    (tmp_path / "c.yaml").write_text(json.dumps(settings))
    status, output, _ = run_dflnet("launch", tmp_path / "c.yaml", "--out", tmp_path / "run")
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert status == 0 and f"MAE: {summary['final_mae']:.4g} attacked" in output and "ccuracy" not in output
    assert summary["clean_final_r2"] > 0.98
    assert summary["worst_mae"] > summary["final_mae"] > summary["clean_final_mae"]
    rows = pd.DataFrame(table(tmp_path / "run/metrics.csv")).query("role == 'honest'")
    means = rows.mae.astype(float).groupby(rows.arm).sum() / 4
    assert summary["aal"] == pytest.approx(means["attacked"] - means["clean"])
    (tmp_path / "s.yaml").write_text("base: c.yaml\nseeds: [0]")
    assert (
        InProcess().sweep(tmp_path / "s.yaml", tmp_path / "sweep").trials[0].figures["aal"] == summary["aal"]
    )


def test_a_rare_class_shows_in_the_metrics_and_class_weights_find_it(config, tmp_path):
    rare = {"x": X, "y": np.where(X[:, 0] + RNG.normal(size=600) * 2 > 3.6, "fault", "ok")}
    plain, weighted = (
        launch(
            config(rare, own("Linear"), training={"lr": 0.05, "class_weights": weights}), tmp_path / name
        ).summary
        for name, weights in (("plain", None), ("weighted", "balanced"))
    )
    assert plain["final_accuracy"] == pytest.approx(plain["majority_share"], abs=1)
    assert plain["majority_share"] == pytest.approx(100 * np.mean(rare["y"] == "ok"), abs=1)
    assert plain["final_macro_f1"] < 50 and plain["recall.fault"] == 0
    assert weighted["recall.fault"] > 40


def test_class_weights_scale_each_examples_loss():
    task = Classification(DataSpec((), 2), class_weights=(1, 5))
    logits, labels = torch.tensor([0.3, -2, 1]), torch.tensor([1, 1, 0])
    expected = torch.nn.functional.binary_cross_entropy_with_logits(
        logits, labels.float(), pos_weight=torch.tensor(5)
    )
    torch.testing.assert_close(task.loss(logits, labels), expected)


def test_each_node_is_scored_on_its_own_devices_rows(tmp_path):
    frame = pd.DataFrame(X).add_prefix("f").assign(id=range(600), kind=np.where(TWO, "a", "b"), y=THREE)
    frame["device"] = np.array(["cam", "door", "plug"])[np.arange(600) % 3]
    frame.loc[::7, "f3"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "g.edges").write_text("plug cam\ncam door\n")
    dataset = {"kind": "table", "path": str(tmp_path / "t.csv"), "label": "y"}
    settings = small(
        rounds=20,
        topology={"kind": "file", "path": str(tmp_path / "g.edges")},
        data={"dataset": dataset, "partition": {"kind": "natural", "column": "device"}},
        training={"lr": 0.03},
        evaluation={"split": "local"},
    )
    result, data = launch(settings, tmp_path / "run"), load_data(settings)
    assert result.summary["final_accuracy"] > 85
    for row in result.metrics[-3:]:
        test = data.test.take(data.test_groups == row["node"])
        outputs = outputs_of(result.folder, row["node"], test)
        assert row["loss"] == pytest.approx(
            metrics.log_loss(test.labels, torch.tensor(outputs).double().softmax(1)), 1e-4
        )
    (tmp_path / "s.yaml").write_text(
        json.dumps({"base": settings, "vary": {"evaluation.split": ["local", "validation"]}})
    )
    local, validation = (t.figures for t in InProcess().sweep(tmp_path / "s.yaml", tmp_path / "sweep").trials)
    assert local["final_macro_f1"] == result.summary["final_macro_f1"]
    assert validation["model_hash"] != local["model_hash"]


def test_validation_rows_come_from_the_training_set_and_reach_no_node(config):
    arrays = {
        "x_train": np.arange(100.0),
        "y_train": np.arange(100) % 2,
        "x_test": [-1.0, -2],
        "y_test": [0, 1],
    }
    shards = prepare(config(arrays, "mlp", evaluation={"split": "validation"}))[1]
    held = [shards.of(node).inputs for node in range(3)]
    assert len(shards.test_of(0)) == 20
    assert sorted(np.concatenate([*held, shards.test_of(0).inputs]).ravel()) == list(range(100))


@pytest.mark.usefixtures("warm_workers")
def test_a_next_character_model_beats_the_commonest_character_on_both_engines(tmp_path):
    text = "\n".join(inspect.getdoc(module) for module in (np.fft, np.polynomial, json, io, inspect))
    (tmp_path / "t.txt").write_text(text)
    settings = small(
        rounds=12,
        topology={"kind": "ring", "nodes": 3},
        data={"dataset": {"kind": "text", "path": str(tmp_path / "t.txt"), "length": 20}},
        model={"kind": "lstm", "hidden": 32},
        training={"lr": 0.03, "local_steps": 8},
        evaluation={"split": "local"},
    )
    inline = launch(settings, tmp_path / "inline").summary
    actors = launch(
        settings, tmp_path / "actors", overrides=["runtime.engine=actors"], address="local"
    ).summary
    assert inline["final_accuracy"] > inline["majority_share"] + 3
    assert (actors["model_hash"], actors["final_accuracy"]) == (
        inline["model_hash"],
        inline["final_accuracy"],
    )


def test_a_crop_is_a_shifted_image_and_a_flip_a_mirrored_one():
    images = torch.arange(1, 1 + 400 * 2 * 8 * 9).view(400, 2, 8, 9)
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
    shifts = [
        [(y, x) for y in range(3) for x in range(3) if np.array_equal(cut, whole[:, y : y + 8, x : x + 9])]
        for cut, whole in zip(crop(images, RNG), padded, strict=True)
    ]
    assert all(len(found) == 1 for found in shifts) and len({found[0] for found in shifts}) == 9
    flipped = flip(images, RNG)
    mirrored = (flipped != images).flatten(1).any(1)
    assert 160 < mirrored.sum() < 240
    assert np.array_equal(flipped[mirrored], images[mirrored].numpy()[..., ::-1])


def test_augmentation_is_seeded_equal_in_both_arms_and_absent_from_evaluation(config, tmp_path):
    arrays = {"x": RNG.random((200, 1, 6, 6), "f4"), "y": TWO[:200]}
    null = {"count": 1, "attack": {"kind": "gaussian", "sigma": 0}}
    plain, first, second = (
        launch(config(arrays, "mlp", data={"augment": augment}, rounds=3, adversary=null), tmp_path / name)
        for name, augment in (("plain", []), ("first", ["crop", "flip"]), ("second", ["crop", "flip"]))
    )
    assert plain.summary["model_hash"] != first.summary["model_hash"] == second.summary["model_hash"]
    assert first.summary["drift"] == 0
    test, row = load_data(first.folder).test, first.metrics[-1]
    scores = torch.tensor(outputs_of(first.folder, row["node"], test)).double().softmax(1)
    assert row["loss"] == pytest.approx(metrics.log_loss(test.labels, scores), 1e-4)


def attack(kind):
    return {"adversary": {"count": 1, "attack": kind}}


@pytest.mark.parametrize(
    ("x", "y", "settings", "message"),
    [
        (TOKENS, TWO, {"dataset": {"inputs": "tokens"}, **attack("fgsm")}, "fgsm needs one array of real"),
        (TOKENS, TWO, {"dataset": {"inputs": "tokens"}, "model": "mlp"}, "tokens are int64"),
        (X, X[:, 0], {"model": "mlp", **attack(["sign_flip", "label_flip"])}, "label_flip needs classes"),
        (TOKENS, TWO, {"dataset": {"inputs": "tokens"}, "model": "cnn"}, "Use lstm"),
        (X, X[:, 0], {"model": "mlp", **attack("label_flip")}, "label_flip needs classes"),
        (X.reshape(-1, 2, 2), X[:, 0], {"model": "mlp", **attack("badnets")}, "badnets needs one class"),
        (X, X[:, 0], {"model": "mlp", "evaluation": {"metric": "accuracy"}}, "Use r2 or mse or mae"),
        (X, X[:, 0], {"model": "mlp", "training": {"class_weights": "balanced"}}, "has no classes"),
        (X, X[:, 0], {"model": own("Broadcasting")}, "targets of another shape"),
        (X, X[:, 0], {"model": own("BroadcastingByHand")}, "targets of another shape"),
        (X, X[:, 0], {"model": own("Linear", outputs=2)}, "one number for each target"),
        (X, TWO, {"model": own("Linear", outputs=1, form="sigmoid")}, "Remove the last sigmoid"),
        (X, THREE, {"model": own("Linear", outputs=1)}, r"of shape \(2, 3\) here"),
        (X, TWO, {"model": own("Linear", form="text")}, "not str"),
        (X, TWO, {"model": "mlp", "training": {"class_weights": {2: 3}}}, "no class '2'"),
        (X, TWO, {"model": own("TwoHeads"), "training": {"class_weights": {1: 3}}}, "its own loss"),
        (X, TWO, {"model": "mlp", "data": {"augment": ["flip"]}}, "not images"),
    ],
)
def test_what_does_not_fit_the_task_is_refused_before_the_run(config, tmp_path, x, y, settings, message):
    with pytest.raises(InputError, match=message):
        launch(config({"x": x, "y": y}, **settings), tmp_path / "run")


def test_tensorboard_reads_each_round_once_after_a_resume(tmp_path):
    settings = small(metrics={"enabled": False, "tensorboard": True}, checkpoints={"every": 3})
    with pytest.raises(KeyboardInterrupt):
        launch(settings, tmp_path, observer=stop_at("round_finished", 5))
    rows = pd.DataFrame(resume(tmp_path).metrics).groupby("round").accuracy.mean()
    scalars = EventAccumulator(str(tmp_path / "tensorboard/clean")).Reload().Scalars("mean/accuracy")
    assert [point.step for point in scalars] == [2, 4, 6]
    assert [point.value for point in scalars] == pytest.approx(rows.tolist())


@pytest.mark.parametrize(
    ("y", "outputs"), [(X[:, 0], 1), (TWO, 1), (THREE, 3)], ids=["r2", "logit", "classes"]
)
def test_a_module_may_squeeze_away_a_last_test_batch_of_one(config, tmp_path, y, outputs):
    arrays = {"x_train": X, "y_train": y, "x_test": X[: TEST_BATCH + 1], "y_test": y[: TEST_BATCH + 1]}
    result = launch(config(arrays, own("Linear", outputs=outputs, form="all squeezed")), tmp_path / "run")
    test, row = load_data(result.folder).test, result.metrics[-1]
    values = outputs_of(result.folder, row["node"], test)
    if y.dtype.kind == "f":
        assert row["r2"] == pytest.approx(metrics.r2_score(test.labels, values), abs=1e-5)
    else:
        answers = values > 0 if outputs == 1 else values.argmax(1)
        assert row["accuracy"] == pytest.approx(100 * metrics.accuracy_score(test.labels, answers), abs=1e-3)


def test_as_many_positions_as_classes_are_not_taken_for_each_other(config, tmp_path):
    def run(classes_first):
        model = own("Tagger", classes_first=classes_first)
        return launch(
            config({"x": TOKENS % 5, "y": TOKENS % 5}, model, {"inputs": "tokens"}), tmp_path / "run"
        )

    with pytest.raises(InputError, match="must give the classes last"):
        run(classes_first=True)
    assert run(classes_first=False).summary["final_accuracy"] == 100
