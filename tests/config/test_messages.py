import pickle

import pytest

from dflnet.config.loader import load_config
from dflnet.errors import InputError, SettingError
from tests.support.configs import FULL_CONFIG

MESSAGES = {
    "seed: 1\nround: 3": 'mine.yaml:2: round: unknown key. Did you mean "rounds"?',
    "adversary:\n  placement:\n    kind: maxspn": (
        'mine.yaml:3: adversary.placement.kind: unknown "maxspn". Did you mean "maxspan"?'
    ),
    "topology: rnig": 'mine.yaml:1: topology.kind: unknown "rnig". Did you mean "ring"?',
    "topology:\n  knd: ring": 'mine.yaml:2: topology.knd: unknown key. Did you mean "kind"?',
    "training:\n  optimizer: adm": (
        'mine.yaml:2: training.optimizer: expected "adam" or "sgd", not "adm". Did you mean "adam"?'
    ),
    "evaluation: {samples: al}": (
        'mine.yaml:1: evaluation.samples: expected a whole number or "all", not "al". Did you mean "all"?'
    ),
    "evaluation: {samples: 0}": "mine.yaml:1: evaluation.samples: must be more than 0, not 0.",
    "runtime: {gpus_per_node: 2}": "mine.yaml:1: runtime.gpus_per_node: must be at most 1, not 2.",
    "rounds: 2.5": "mine.yaml:1: rounds: expected a whole number, not 2.5.",
    "rounds: true": 'mine.yaml:1: rounds: expected a whole number, not "true".',
    "rounds: 1:30": 'mine.yaml:1: rounds: expected a whole number, not "1:30".',
    "rounds: 1.000": "mine.yaml:1: rounds: 1.000 could mean 1 or 1000. Write one of those.",
    "training:\n  lr: 0,5": (
        'mine.yaml:2: training.lr: expected a number, not "0,5". Write a plain number, as in 0.5 or 1000.'
    ),
    "adversary:\n  placement:\n    kind: fixed\n    nodes: 1,2": (
        'mine.yaml:4: adversary.placement.nodes: expected a list, such as [a, b], not "1,2".'
    ),
    "training: {lr: 1e999}": "mine.yaml:1: training.lr: must be a finite number, not inf.",
    "training: fast": 'mine.yaml:1: training: expected keys and values, not "fast".',
    "adversary:\n  count: 1\n  fraction: 0.1": (
        "mine.yaml:3: adversary.fraction: give either count or fraction, not both."
    ),
    "adversary:\n  placement: fixed": "mine.yaml:2: adversary.placement.nodes: this key is required.",
    "adversary:\n  placement:\n    kind: fixed\n    nodes:\n      - 1\n      - [2]": (
        "mine.yaml:6: adversary.placement.nodes.1: expected a whole number or text, not a list of 1."
    ),
    "rounds: 3\nseed: 1\nrounds: 4": (
        "mine.yaml:3: rounds: this key is repeated; it is also at mine.yaml:1. Keep one."
    ),
    "rounds: 3\nRounds: 4": 'mine.yaml:2: Rounds: this key is repeated; it is also given as "rounds".',
    "seed: 1\ntraining:\n\tlr: 1": "mine.yaml:3: this line is indented with a tab. Use spaces.",
    "training:\n  lr: 1\n\tbatch_size: 2": "mine.yaml:3: this line is indented with a tab. Use spaces.",
    "seed: 1\nrounds:40\nname: a": "mine.yaml:2: expected `key: value`, with a space after the colon.",
    "seed: 1\nadversary.count: 2": (
        "mine.yaml:2: adversary.count: unknown key. Dots are for --set. "
        "In a file, indent each key under its section."
    ),
    "seed: 1\n---\nseed: 2": "mine.yaml:3: a second document starts here. Remove the --- above.",
    "topology:\n\xa0\xa0seed: 1": 'mine.yaml:2: \\xa0\\xa0seed: unknown key. Did you mean "seed"?',
    "seed:\xa01\nrounds: 2": "mine.yaml:1: this line has a no-break space. Type a plain one.",
    "```yaml\nseed: 1\n```": "mine.yaml:1: ``` is Markdown, not YAML. Remove these lines.",
    "model: ｍｌｐ": 'mine.yaml:1: model.kind: unknown "ｍｌｐ". Did you mean "mlp"?',
    "dynamics:\n  timeline:\n    - at_round: 2\n      fail_node: [1]": (
        'mine.yaml:4: dynamics.timeline.0.fail_node: unknown key. Did you mean "fail_nodes"?'
    ),
    "- seed": "mine.yaml: expected keys and values, not a list of 1.",
}


@pytest.mark.parametrize("text", MESSAGES)
def test_a_bad_config_gets_its_file_line_key_and_cause(mine, text):
    assert mine.refusal(text) == MESSAGES[text]


def test_an_unclosed_bracket_names_the_line_that_opened_it(mine):
    message = mine.refusal("seed: 1\ntopology: {kind: ring\nrounds: 4\n")
    assert message.startswith("mine.yaml:3: this is not valid YAML") and "from line 2" in message


def test_a_python_tag_is_refused(mine):
    assert "mine.yaml:1: the tag" in mine.refusal("seed: !!python/name:os.getpid ''")


def test_another_encoding_is_named_with_its_line(mine):
    assert mine.refusal(b"seed: 1\nname: caf\xe9 au lait\n").startswith("mine.yaml:2: this is not plain text")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(InputError, match=f"{path}: cannot read it"):
            load_config(path)


def test_a_check_across_sections_blames_the_line_of_its_key(mine):
    assert mine.refusal(FULL_CONFIG, "rounds=20").startswith("mine.yaml:14: adversary.start_round: ")


def test_control_characters_do_not_reach_the_terminal(mine):
    assert mine.refusal('"\\e[2J": 1').isprintable()
    assert mine.refusal('rounds: "\\e[2J"').isprintable()


@pytest.mark.parametrize(
    ("key", "overrides", "place"),
    [
        ("adversary.count", [], "mine.yaml:13"),
        ("adversary.placement.nodes[1]", [], "mine.yaml:17"),
        ("training.batch_size", [], "mine.yaml:8"),
        ("runtime.hosts", [], "mine.yaml"),
        ("adversary.count", ["adversary.count=9"], "--set adversary.count=9"),
        ("topology.nodes", ["topology.kind=ring"], "--set topology.kind=ring"),
    ],
)
def test_a_later_error_is_blamed_on_the_nearest_key(mine, key, overrides, place):
    mine.write("mine.yaml", FULL_CONFIG)
    config = pickle.loads(pickle.dumps(load_config(mine.path, overrides)))
    with pytest.raises(InputError) as caught, config.blame():
        raise SettingError(key, "too many.")
    assert str(caught.value).removeprefix(f"{mine.folder}/") == f"{place}: {key}: too many."


def test_a_mapping_has_no_place():
    with pytest.raises(InputError, match=r"^rounds: must be at least 1, not 0\.$"):
        load_config({"rounds": 0})
