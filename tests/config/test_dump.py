import json
import pickle
from enum import Enum
from pathlib import Path
from typing import Any

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from dflnet.config.catalog import families
from dflnet.config.dump import resolved, to_yaml
from dflnet.config.loader import load_config
from dflnet.config.reader import parse_value
from dflnet.config.validation import validate
from dflnet.kinds import Settings
from tests.support.configs import ConfigFolder

ODD = [
    "1e3",
    "no",
    "null",
    "none",
    "tRUE",
    "010",
    "7",
    "a\nb",
    " a",
    "a: b",
    "<<",
    "~",
    "a #b",
    "a\x85b",
    "é",
]
texts = st.sampled_from(ODD) | st.text(min_size=1, max_size=12)
shares = st.floats(0.01, 0.99)
fixed = st.fixed_dictionaries(
    {
        "kind": st.just("fixed"),
        "nodes": st.lists(texts | st.integers(0, 99), min_size=1, max_size=4, unique_by=str),
    }
)
slow_nodes = st.fixed_dictionaries({"nodes": st.lists(texts, min_size=1, max_size=2), "seconds": shares})


def some_of(**keys):
    return st.fixed_dictionaries({}, optional=keys)


configs = some_of(
    name=texts,
    seed=st.integers(0, 2**64),
    topology=some_of(radius=shares, seed=st.none() | st.integers(0, 9)) | st.just("ring"),
    data=some_of(dataset=some_of(root=st.sampled_from(ODD))),
    training=some_of(lr=st.floats(1e-20, 1e20), local_steps=st.integers(1, 9))
    | some_of(local_epochs=st.integers(1, 9), momentum=st.none() | shares),
    adversary=st.none()
    | some_of(fraction=shares)
    | some_of(placement=fixed)
    | some_of(count=st.integers(0, 5)),
    dynamics=st.none() | st.just({"preset": "low"}) | st.fixed_dictionaries({"link_failure": shares}),
    links=some_of(loss=shares, slow_nodes=st.lists(slow_nodes, max_size=2)),
    evaluation=some_of(samples=st.just("all") | st.integers(1, 99)),
)


@given(configs)
def test_the_resolved_config_loads_back_to_an_equal_experiment(tmp_path_factory, source):
    experiment = load_config(source).experiment
    text = to_yaml(experiment)
    again = ConfigFolder(tmp_path_factory.getbasetemp() / "dumps").load(text.encode())
    assert again == experiment == load_config(resolved(experiment)).experiment
    assert to_yaml(again) == text
    assert yaml.safe_load(text) == json.loads(json.dumps(resolved(experiment))) == resolved(experiment)
    assert pickle.loads(pickle.dumps(experiment)) == experiment


@pytest.mark.parametrize("family", families().values())
def test_every_built_in_kind_loads_back_with_its_defaults(family):
    for name, kind in family.built_in().items():
        if not any(field.is_required() for field in kind.model_fields.values()):
            part = kind()
            assert to_yaml(part).startswith(f"kind: {name}\n")
            assert validate(parse_value(to_yaml(part), ""), family) == part


def test_paths_are_written_absolute(mine):
    root = resolved(mine.load("data: {dataset: {root: here}}"))["data"]["dataset"]["root"]
    assert root == str(mine.folder / "here")


class Colour(Enum):
    RED = "red"


class Arc(Settings):
    sender: int | str = Field(alias="from")


class Pause(Settings):
    seconds: float


class Odd(Settings):
    alternatives = ((("preset",), ("rate",)),)

    preset: str | None = None
    rate: float = 0.5
    clip: float | None = 1.0
    steps: list[Arc | Pause] = Field(default_factory=list)
    by_node: dict[int | str, float] = Field(default_factory=dict)
    pair: tuple[int, int] = (1, 2)
    colour: Colour = Colour.RED
    file: Path | None = None
    anything: Any = None


@given(texts)
def test_settings_of_other_shapes_load_back_too(text):
    typed = "{preset: a, clip: null, steps: [{from: 1}, {seconds: 2}], by_node: {3: 1, no: 2}, pair: [3, 4]}"
    odd = validate(parse_value(typed, ""), Odd).model_copy(update={"anything": {text: [text, 1, 1e-9, True]}})
    assert (odd.clip, odd.pair, odd.by_node) == (None, (3, 4), {3: 1.0, "no": 2.0})
    assert odd.steps == [Arc(**{"from": 1}), Pause(seconds=2)]
    assert validate(parse_value(to_yaml(odd), ""), Odd) == odd
