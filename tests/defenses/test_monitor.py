import pytest

import dflnet
from dflnet.errors import InputError
from tests.support.runs import prepare, small, stop_at, table

RULE = {"kind": "monitor", "factor": 3, "gradient_factor": 6, "patience": 2, "window": 3}


@pytest.fixture
def refusals(judge):
    """Who is refused in each round, given the distances of nodes 1, 2, …. Node 1 is watched."""

    def refusals(*rounds, part="model"):
        state = {"memory": {}, "survey": frozenset({1}), "part": part}
        return [judge(RULE, [0], distances, round=t, **state)[1] for t, distances in enumerate(rounds, 1)]

    return refusals


@pytest.mark.parametrize(("part", "limit"), [("model", 3), ("tracker", 6), ("gradient", 6)])
def test_a_watched_node_that_stays_far_is_cut_off_for_good(refusals, part, limit):
    far, near = [limit + 0.1, 1, 1], [limit - 0.1, 1, 1]
    assert refusals(far, far, [1, 1, 1], part=part) == [[], [1], [1]]
    assert refusals(near, near, near, part=part) == [[], [], []]


def test_the_rounds_must_be_in_a_row(refusals):
    assert refusals([9, 1, 1], [2.9, 1, 1], [9, 1, 1]) == [[], [], []]


def test_a_node_that_is_not_watched_is_never_cut_off(refusals):
    assert refusals([1, 99, 1], [1, 99, 1], [1, 99, 1]) == [[], [], []]


def test_an_only_neighbour_is_measured_against_its_own_past(judge):
    state = {"memory": {}, "survey": frozenset({1})}
    rounds = enumerate([1, 1, 1, 9, 9], 1)
    refused = [judge(RULE | {"window": 5}, [0], [distance], round=t, **state)[1] for t, distance in rounds]
    assert refused == [[], [], [], [], [1]]


def test_many_exchanges_in_one_round_count_once(judge):
    state = {"memory": {}, "survey": frozenset({1}), "part": "gradient"}
    assert [judge(RULE, [0], [9, 1, 1], round=t, **state)[1] for t in (1, 1, 1, 2)] == [[], [], [], [1]]


def watched_run(**sections):
    named = {"kind": "fixed", "nodes": [2]}
    return small(
        topology={"kind": "complete", "nodes": 5},
        protocol="gossip",
        defense={"kind": "monitor", "strategy": named, "patience": 3},
        adversary={"placement": named, "attack": "fixed_bias", "start_round": 1},
        **sections,
    )


def test_a_run_reports_the_cut_links_and_resumes_between_two_strikes(tmp_path):
    config = watched_run(checkpoints={"every": 1})
    whole = dflnet.launch(config, tmp_path / "whole")
    cut = {
        (row["arm"], row["sender"], row["refused"])
        for row in table(whole.folder / "links.csv")
        if row["refused"] != "0"
    }
    assert cut == {("attacked", "2", "3")}  # from round 4 to 6
    assert (whole.summary["adversarial_refused"], whole.summary["honest_refused"]) == (4 * 3, 0)

    with pytest.raises(KeyboardInterrupt):
        dflnet.launch(config, tmp_path / "parts", observer=stop_at("round_finished", 4))
    assert dflnet.resume(tmp_path / "parts").summary["model_hash"] == whole.summary["model_hash"]


def test_the_watch_list_does_not_depend_on_the_adversary():
    config = small(topology={"kind": "preferential_attachment", "nodes": 20}, defense="monitor")
    attacked = config | {"adversary": {"count": 2, "start_round": 5}}
    assert prepare(config)[0].survey == prepare(attacked)[0].survey


def test_a_random_strategy_does_not_know_the_attackers_draw():
    defense = {"kind": "monitor", "strategy": "random"}
    scenario, _ = prepare(small(topology={"kind": "ring", "nodes": 40}, defense=defense, adversary={}))
    assert len(scenario.survey) == 5
    assert scenario.survey != scenario.adversaries("attacked")


def test_watching_more_nodes_than_there_are_is_refused():
    with pytest.raises(InputError, match=r"defense\.count: the graph has only 5 nodes"):
        prepare(small(defense={"kind": "monitor", "count": 6}))
