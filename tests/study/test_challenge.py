import io
import itertools
import random
from contextlib import nullcontext
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

import dflnet
from dflnet.attacks.base import Attack
from dflnet.attacks.gaussian import Gaussian
from dflnet.config.loader import load_config
from dflnet.errors import InputError, RunError
from dflnet.placement.base import Placement
from dflnet.report.api import report
from dflnet.study.challenge import search
from dflnet.study.challenge.api import run_challenge
from dflnet.study.challenge.candidates import Candidate, Candidates
from dflnet.study.challenge.console import ChallengeConsole
from tests.support.reports import Page, drawn
from tests.support.runs import small, table
from tests.support.sweeps import InProcess, Raises


def config(**sections):
    adversary = {"count": 1, "attack": {"kind": "tests.support.sweeps:Scaled"}}
    ring = {"kind": "ring", "nodes": 3}
    return small(**{"rounds": 2, "topology": ring, "protocol": "gossip", "adversary": adversary, **sections})


def challenge(source, out, executor=None, **options):
    return run_challenge(source, lambda *_: nullcontext(executor or InProcess()), out, **options)


@pytest.fixture
def few(monkeypatch):
    """Keeps the registry to a few kinds."""
    for family, kinds in (
        (Attack, ["gaussian", "label_flip", "badnets"]),
        (Placement, ["random", "degree", "fixed"]),
    ):
        found = {kind: family.built_in()[kind] for kind in kinds}
        monkeypatch.setattr(family, "built_in", lambda found=found: found)


def features(folder):
    rng = np.random.default_rng(0)
    np.savez(folder / "rows.npz", x_train=rng.normal(size=(300, 4)), y_train=rng.integers(3, size=300))
    return {"dataset": {"kind": "npz", "path": str(folder / "rows.npz")}}


def searched(placements, attacks, trial):
    """The winner, and how many trials it took. Three attacks in a row are of one kind."""
    known = {}

    def run(candidates, seeds):
        for key in itertools.product(candidates, range(seeds)):
            known.setdefault(key, trial(*key))

    run([Candidate(placements[0], attack) for attack in attacks], search.FIRST_SEEDS)
    kinds = {attack: str(number // 3) for number, attack in enumerate(attacks)}
    steps = search.search(placements, kinds, lambda *key: known[key])
    for _ in search.STEPS:
        run(*next(steps))
    [found], _ = next(steps)
    return found, len(known)


def test_the_search_finds_the_worst_of_a_noisy_grid_for_a_fraction_of_its_trials():
    regrets = []
    for world in range(100):
        rng = random.Random(world)
        placements = {f"p{number}": rng.uniform(0.2, 1) for number in range(12)}
        attacks = {f"a{number}": rng.uniform(0, 60) for number in range(45)}
        truth = {
            Candidate(p, a): placements[p] * attacks[a] + rng.gauss(0, 1) for p in placements for a in attacks
        }
        found, trials = searched(
            list(placements), attacks, lambda each, _, truth=truth, rng=rng: truth[each] + rng.gauss(0, 1)
        )
        regrets.append(max(truth.values()) - truth[found])
        assert trials < len(truth) * 2 / 5  # a grid on one seed
    assert fmean(regrets) < 1


def test_the_search_keeps_an_attack_that_is_middling_on_the_first_graphs_and_ruins_others():
    attacks = [f"a{number}" for number in range(33)]

    def trial(candidate, seed):
        if candidate == ("p0", "a15") and seed >= 3:
            return 90
        return 40 - attacks.index(candidate.attack) / 10 - int(candidate.placement[1:]) / 100

    assert searched([f"p{number}" for number in range(12)], attacks, trial)[0] == ("p0", "a15")


def test_every_candidate_reads_back_through_set():
    source = config(adversary={"placement": {"kind": "fixed", "nodes": [0, "2"]}})
    candidates = Candidates(source, [], ["{kind: trimmed_mean, tolerance: 0.25}"])
    [defense], placements = candidates.defenses, list(candidates.placements)
    assert set(Placement.built_in()) - set(placements) == {"fixed"}
    assert {candidates.kind_of(attack) for attack in candidates.attacks} == set(Attack.built_in())
    for placement, attack in zip(placements * 20, candidates.attacks, strict=False):
        texts = [f"defense={defense}", f"adversary.placement={placement}", f"adversary.attack={attack}"]
        expected = candidates.attacked("", defense, Candidate(placement, attack)).config.experiment
        assert load_config(source, [*texts, "adversary.count=2"]).experiment == expected


def test_a_worst_case_is_what_launches_give_on_seeds_that_the_search_never_saw(tmp_path, few):
    learning = {
        "rounds": 3,
        "topology": {"kind": "ring", "nodes": 5},
        "training": {"lr": 0.05, "local_steps": 2},
    }
    source, out, screen = config(**learning), tmp_path / "out", io.StringIO()
    found = challenge(
        source, out, defenses=["none", "median"], seeds=[0, 1001], observer=ChallengeConsole(screen)
    )
    rows = table(out / "challenge.csv")
    assert list(rows[0])[:6] == [
        "defense",
        "placement",
        "attack",
        "accuracy",
        "worst_accuracy",
        "clean_accuracy",
    ]
    assert [row["defense"] for row in rows] == ["none", "median"] == list(found.to_pandas()["defense"])
    assert {t.seed for t in found.sweep.trials if t.case == "search"} == {1000, *range(1002, 1011)}

    def launched(name, *settings):
        runs = [
            dflnet.launch(source, tmp_path / f"{name}{seed}", overrides=[*settings, f"seed={seed}"])
            for seed in (0, 1001)
        ]
        return lambda figure: approx(fmean(run.summary[figure] for run in runs))

    row = rows[1]
    assert (
        len({row[key] for key in ("accuracy", "worst_accuracy", "clean_accuracy")}) == 3
    )  # so that a mix-up shows
    mean = launched(
        "a", "defense=median", *(f"adversary.{key}={row[key]}" for key in ("placement", "attack"))
    )
    assert float(row["accuracy"]) == mean("final_accuracy")
    assert float(row["worst_accuracy"]) == mean("worst_accuracy")
    assert float(row["clean_accuracy"]) == mean("clean_final_accuracy")
    mean = launched("b", "adversary=null", "protocol=local_only")
    assert float(row["local_only_accuracy"]) == mean("final_accuracy")
    assert all("badnets" in row["backdoor_attack"] and "badnets" not in row["attack"] for row in rows)
    assert f"median ends at {float(row['accuracy']):.1f}%" in screen.getvalue()

    with drawn() as figures:
        assert "Ours ends at" in Page(report(out, labels=["median=Ours"])).text
    shown = table(out / "report/worst_cases.csv")
    assert [float(r["final_accuracy_mean"]) for r in shown] == approx(
        [
            float(rows[0]["accuracy"]),
            *(float(row[f"{n}accuracy"]) for n in ("", "undefended_", "local_only_")),
        ]
    )
    assert "worst_cases" in figures and "gaussian_mean" in table(out / "report/search_defenses.csv")[0]


def test_a_users_attack_is_tried_at_its_strengths_and_what_does_not_fit_is_named(tmp_path, few):
    screen = io.StringIO()
    found = challenge(
        config(data=features(tmp_path)), tmp_path / "out", seeds=1, observer=ChallengeConsole(screen)
    )
    tried = {trial.values["adversary.attack"] for trial in found.sweep.trials}
    assert {f"{{kind: tests.support.sweeps:Scaled, factor: {factor}}}" for factor in (1, 0.5, -30)} < tried
    assert screen.getvalue().count("badnets is left out") == 1 and found.rows[0]["asr"] is None


def test_an_interrupted_challenge_goes_on_where_it_stopped(tmp_path, few):
    class Interrupted(InProcess):
        def start(self, *arguments):
            if len(self.jobs) == 2:
                raise KeyboardInterrupt
            super().start(*arguments)

    whole, rest, nothing = InProcess(), InProcess(), InProcess()
    expected = challenge(config(), tmp_path / "whole", whole, seeds=1).rows
    with pytest.raises(KeyboardInterrupt):
        challenge(config(), tmp_path / "cut", Interrupted(), seeds=1)
    with drawn():
        assert "unfinished" in Page(report(tmp_path / "cut")).text
    with pytest.raises(InputError, match="a challenge compares defences"):
        report(tmp_path / "cut", compare="attack")
    assert challenge(config(), tmp_path / "cut", rest, seeds=1).rows == expected
    assert challenge(config(), tmp_path / "cut", nothing, seeds=1).rows == expected
    assert (len(rest.jobs), nothing.jobs) == (len(whole.jobs) - 2, [])


def test_a_failed_trial_is_an_error_once_the_rest_has_run(tmp_path, few):
    with pytest.raises(RunError, match=r"2 of \d+ trials failed, so the true worst case may be worse"):
        challenge(config(adversary={"count": 1, "attack": Raises()}), tmp_path, seeds=1)
    assert float(table(tmp_path / "challenge.csv")[0]["accuracy"]) > 0


@pytest.mark.parametrize(
    ("sections", "options", "words"),
    [
        ({}, {"defenses": ["medain"]}, 'defense medain.*Did you mean "median"'),
        ({"adversary": {"count": 0}}, {}, "at least one adversary"),
        ({"adversary": None}, {}, "5 adversaries leave none of the 3 nodes honest"),
        ({"adversary": {"count": 1, "attack": {"kind": "badnets", "size": 99}}}, {}, "does not fit images"),
        ({}, {"seeds": "some"}, "expected a count"),
        ({}, {"overrides": ["seed=3"]}, "Use --seeds"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, sections, options, words):
    with pytest.raises(InputError, match=words):
        challenge(config(**sections), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("warm_workers")
def test_on_ray_it_finds_what_one_process_does(tmp_path, few):
    found = dflnet.challenge(config(), tmp_path / "ray", defenses="median", seeds=1, address="local")
    assert found.rows == challenge(config(), tmp_path / "one", defenses=["median"], seeds=1).rows


def test_a_list_of_one_attack_is_that_attack():
    listed = Candidates(config(), ["adversary.attack=[tests.support.sweeps:Scaled]"], [])
    assert list(listed.attacks) == list(Candidates(config(), [], []).attacks)


def test_a_setting_that_a_named_defence_would_drop_is_refused():
    with pytest.raises(InputError, match="--defense replaces this"):
        Candidates(config(), ["defense.before=[nnm]"], ["median"])


@pytest.mark.parametrize("strengths", [{"sigma": 4}, (1, 4), {"sigma": (1, 4), "other": (1,)}])
def test_strengths_that_cannot_all_be_tried_are_refused(strengths, monkeypatch):
    monkeypatch.setattr(Gaussian, "strengths", strengths)
    with pytest.raises(InputError, match="strengths must give each setting equally many values"):
        Candidates(config(), [], [])
