import itertools
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dflnet.config.dump import to_yaml
from dflnet.config.loader import load_config
from dflnet.dynamics import cause
from dflnet.dynamics.mobility import Mobility
from dflnet.dynamics.settings import Dynamics
from dflnet.dynamics.state import Change, Network
from dflnet.errors import InputError, SettingError
from dflnet.scenario.network import build_graph
from dflnet.topology.indexed import indexed

CONFIGS = Path(__file__).parents[2] / "configs"
CHURN = {"node_failure": 0.1, "node_return": 0.3, "link_failure": 0.2, "link_return": 0.4}


def schedule(graph, rounds=10, run_seed=0, **settings):
    return Dynamics.model_validate(settings).schedule(*indexed(graph), rounds, run_seed)


def states(graph, rounds=10, run_seed=0, **settings):
    """For each round, the live nodes and the arcs that carry messages."""
    changes, network = schedule(graph, rounds, run_seed, **settings), Network(graph)
    for round in range(1, rounds + 1):
        network.apply(changes.get(round, Change()))
        yield set(network.live), set(network.graph().to_directed().edges)


def in_range(points, radius):
    pairs = itertools.permutations(range(len(points)), 2)
    return {(i, j) for i, j in pairs if np.hypot(*(points[i] - points[j])) <= radius}


def geometric(nodes=10, radius=0.45):
    points = np.random.default_rng(1).random((nodes, 2))
    graph = nx.Graph(radius=radius)
    graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in enumerate(points))
    graph.add_edges_from(in_range(points, radius))
    return graph, points


@pytest.mark.parametrize(
    ("preset", "node", "link"),
    [("low", 0.10, 0.02), ("mild", 0.15, 0.05), ("moderate", 0.20, 0.10), ("high", 0.30, 0.20)],
)
def test_over_many_seeds_a_preset_fails_at_the_rates_of_the_table(preset, node, link):
    graph, dynamics = nx.circulant_graph(50, [1, 2]), Dynamics(preset=preset)
    changes = [dynamics.schedule(graph, list(graph), 10, seed).get(10, Change()) for seed in range(400)]
    for failed, trials, rate in (
        (sum(len(change.nodes_failed) for change in changes), 400 * 50, node),
        (sum(len(change.arcs_failed) for change in changes) / 2, 400 * 100, link),
    ):
        assert failed / trials == pytest.approx(rate, abs=4 * np.sqrt(rate * (1 - rate) / trials))


def test_the_table_strikes_once_and_a_harsher_preset_fails_all_that_a_milder_one_does():
    graph = nx.complete_graph(30)
    low, high = schedule(graph, 50, preset="low", at_round=3), schedule(graph, 50, preset="high")
    assert (list(low), list(high)) == ([3], [10])
    assert set(low[3].nodes_failed) < set(high[10].nodes_failed)
    assert set(low[3].arcs_failed) < set(high[10].arcs_failed)


@pytest.mark.parametrize(
    ("directed", "single_arcs", "both"), [(False, False, 0.5), (False, True, 0.25), (True, False, 0.25)]
)
def test_a_link_fails_both_ways_unless_arcs_are_drawn_singly(directed, single_arcs, both):
    graph = nx.complete_graph(60, nx.DiGraph if directed else nx.Graph)
    failed = set(schedule(graph, link_failure=0.5, single_arcs=single_arcs)[10].arcs_failed)
    assert len(failed) / (60 * 59) == pytest.approx(0.5, abs=0.04)
    assert sum(arc[::-1] in failed for arc in failed) / (60 * 59) == pytest.approx(both, abs=0.04)


def test_a_graph_can_become_directed_only_if_single_arcs_can_fail():
    step = {"at_round": 1, "fail_links": [[0, 1]]}
    for settings in ({"preset": "low"}, {"churn": CHURN}, {"timeline": [step]}):
        assert Dynamics(**settings, single_arcs=True).one_way
        assert not Dynamics(**settings).one_way
    assert not Dynamics(node_failure=0.5, single_arcs=True).one_way


def test_a_pinned_seed_overrides_the_runs():
    graph = nx.complete_graph(12)
    assert schedule(graph, run_seed=1, churn=CHURN) != schedule(graph, run_seed=2, churn=CHURN)
    assert schedule(graph, run_seed=1, churn=CHURN, seed=2) == schedule(graph, run_seed=2, churn=CHURN)


def test_churn_keeps_things_down_for_the_share_of_time_that_its_rates_imply():
    nodes = [len(live) for live, _ in states(nx.empty_graph(100), 500, churn=CHURN)]
    churn = {"link_failure": 0.2, "link_return": 0.4}
    arcs = [len(arcs) for _, arcs in states(nx.cycle_graph(50), 500, churn=churn)]
    assert 1 - np.mean(nodes) / 100 == pytest.approx(0.1 / (0.1 + 0.3), abs=0.02)
    assert 1 - np.mean(arcs) / 100 == pytest.approx(0.2 / (0.2 + 0.4), abs=0.02)


def test_certain_churn_alternates_from_its_first_round():
    assert schedule(nx.path_graph(2), 4, churn={"node_failure": 1, "node_return": 1, "from_round": 3}) == {
        3: Change(nodes_failed=(0, 1)),
        4: Change(nodes_returned=(0, 1)),
    }


def test_a_timeline_names_nodes_by_their_ids_and_each_hold_ends_on_its_own():
    timeline = [
        {"at_round": 6, "return_nodes": ["d"], "return_links": [["c", "b"]]},
        {"at_round": 2, "partition": [["a", "b"]]},
        {"at_round": 3, "fail_nodes": ["d"], "fail_links": [["b", "c"]]},
        {"at_round": 4, "heal": True},
    ]
    assert schedule(nx.cycle_graph("abcd"), timeline=timeline) == {
        2: Change(arcs_failed=((0, 3), (1, 2), (2, 1), (3, 0))),
        3: Change(nodes_failed=(3,)),
        4: Change(arcs_returned=((0, 3), (3, 0))),
        6: Change(nodes_returned=(3,), arcs_returned=((1, 2), (2, 1))),
    }


def test_with_single_arcs_a_step_cuts_one_direction_and_a_partition_both():
    timeline = [{"at_round": 1, "fail_links": [[1, 0]]}, {"at_round": 2, "partition": [[2]]}]
    assert schedule(nx.path_graph(3), timeline=timeline, single_arcs=True) == {
        1: Change(arcs_failed=((1, 0),)),
        2: Change(arcs_failed=((1, 2), (2, 1))),
    }


@pytest.mark.parametrize(
    ("step", "key", "words"),
    [
        ({"fail_nodes": [9]}, "fail_nodes", "no node '9'"),
        ({"fail_links": [[0, 2]]}, "fail_links", "no link from 0 to 2. Node 0 sends to 1"),
        ({"fail_links": [[1, 1]]}, "fail_links", "to itself"),
        ({"return_nodes": [1]}, "return_nodes", "no step holds node 1 down"),
        ({"return_links": [[0, 1]]}, "return_links", "no step holds link"),
        ({"heal": True}, "heal", "no partition"),
        ({"partition": [[0], [0, 1]]}, "partition", "two groups"),
        ({"partition": [[0, 1, 2]]}, "partition", "nothing is cut"),
    ],
)
def test_a_step_that_cannot_mean_what_it_says_is_refused(step, key, words):
    with pytest.raises(SettingError, match=words) as caught:
        schedule(nx.path_graph(3), timeline=[{"at_round": 1, **step}])
    assert caught.value.key == f"timeline.0.{key}"


def test_a_step_that_does_nothing_is_refused():
    with pytest.raises(InputError, match=r"dynamics\.timeline\.0: this step does nothing"):
        load_config({"dynamics": {"timeline": [{"at_round": 1}]}})


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"preset": "low", "at_round": 6}, "at_round"),
        ({"churn": {"from_round": 6}}, "churn.from_round"),
        ({"mobility": {"from_round": 6}}, "mobility.from_round"),
        ({"timeline": [{"at_round": 6, "fail_nodes": [0]}]}, "timeline.0.at_round"),
    ],
)
def test_only_a_round_that_is_in_use_must_be_reached(settings, key):
    Dynamics(**settings).check_rounds(6)
    with pytest.raises(SettingError) as caught:
        Dynamics(**settings).check_rounds(5)
    assert caught.value.key == key


def test_moving_nodes_are_linked_exactly_while_in_range():
    graph, start = geometric()
    mobility = {"speed": 0.05, "from_round": 3}
    expected = [in_range(p, 0.45) for p in itertools.islice(Mobility(**mobility).positions(start, 0), 30)]
    assert [arcs for _, arcs in states(graph, 30, mobility=mobility)] == expected
    assert expected[1] == set(graph.to_directed().edges) != expected[-1]


def test_nodes_move_at_their_speed_and_stay_spread_evenly_over_the_square():
    start = np.random.default_rng(0).random((4000, 2))
    *_, before, after = itertools.islice(Mobility(speed=0.05).positions(start, 0), 100)
    moved = np.hypot(*(after - before).T)
    assert moved.max() <= 0.05 + 1e-12
    assert moved[(np.abs(before - 0.5) < 0.45).all(axis=1)] == pytest.approx(0.05)
    counts = np.histogram2d(*after.T, bins=4, range=[(0, 1), (0, 1)])[0]
    assert counts.sum() == 4000
    assert counts == pytest.approx(np.full((4, 4), 250), abs=60)


def test_nodes_of_any_other_graph_cannot_move():
    rewired = geometric()[0]
    rewired.remove_edge(*next(iter(rewired.edges)))
    for graph in (nx.cycle_graph(5), rewired, geometric()[0].to_directed()):
        with pytest.raises(SettingError, match="mobility: nodes can move only in a geometric graph"):
            schedule(graph, mobility={})


def test_what_is_up_under_several_causes_is_what_each_leaves_up():
    graph, _ = geometric()
    timeline = [{"at_round": 2, "fail_nodes": [1], "partition": [[0, 2, 3]]}, {"at_round": 7, "heal": True}]
    causes = [{"preset": "high", "at_round": 4}, {"churn": CHURN}, {"timeline": timeline}]
    together = states(graph, **causes[0], **causes[1], **causes[2])
    for (live, arcs), *alone in zip(together, *(states(graph, **each) for each in causes), strict=True):
        assert live == set.intersection(*(state[0] for state in alone))
        assert arcs == set.intersection(*(state[1] for state in alone))


@given(
    st.fixed_dictionaries(
        {"single_arcs": st.booleans(), "at_round": st.integers(1, 12)},
        optional={
            "preset": st.just("high"),
            "churn": st.fixed_dictionaries(dict.fromkeys(CHURN, st.floats(0, 1))),
            "mobility": st.fixed_dictionaries({"speed": st.floats(0.001, 1)}),
            "timeline": st.just([{"at_round": 2, "partition": [[0, 1]]}, {"at_round": 9, "heal": True}]),
        },
    ),
    st.integers(0, 1000),
)
def test_a_schedule_holds_net_changes_only_and_a_longer_one_starts_with_a_shorter(settings, seed):
    graph, _ = geometric()
    changes = schedule(graph, 12, seed, **settings)
    assert schedule(graph, 6, seed, **settings) == {r: change for r, change in changes.items() if r <= 6}
    live, up = set(graph), set(graph.to_directed().edges)
    for change in changes.values():
        assert change != Change()
        for state, failed, returned in (
            (live, change.nodes_failed, change.nodes_returned),
            (up, change.arcs_failed, change.arcs_returned),
        ):
            assert state.issuperset(failed) and state.isdisjoint(returned)
            state ^= {*failed, *returned}
        assert Dynamics(**settings).one_way or up == {arc[::-1] for arc in up}


def test_a_single_node_has_a_schedule():
    assert schedule(geometric(1)[0], node_failure=1, link_failure=1, mobility={}) == {10: Change((0,))}


def test_a_schedule_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(cause, "MAX_CHANGES", 100)
    with pytest.raises(InputError, match="more than 100 times"):
        schedule(nx.complete_graph(10), 1000, churn=CHURN)


def test_a_network_is_directed_only_while_a_link_in_use_is_up_one_way():
    network = Network(nx.path_graph(3))
    network.apply(Change(arcs_failed=((0, 1),)))
    assert network.graph().is_directed()
    assert list(network.graph().edges) == [(1, 0), (1, 2), (2, 1)]
    network.apply(Change(nodes_failed=(0,)))
    assert not network.graph().is_directed()
    assert (list(network.graph()), list(network.graph().edges), network.live) == ([0, 1, 2], [(1, 2)], {1, 2})
    assert Network(nx.path_graph(3).to_directed()).graph().is_directed()


@pytest.mark.parametrize("name", ["churn", "partition", "mobility", "lossy_links"])
def test_a_shipped_config_takes_effect_and_loads_back_from_its_dump(name, tmp_path):
    experiment = load_config(CONFIGS / f"{name}.yaml").experiment
    graph, ids = indexed(build_graph(experiment))
    if experiment.links:
        assert experiment.links.resolve(graph, ids, 0).overrides
    else:
        assert experiment.dynamics.schedule(graph, ids, experiment.rounds, 0)
    (tmp_path / "dump.yaml").write_text(to_yaml(experiment))
    again = load_config(tmp_path / "dump.yaml").experiment
    assert (again.dynamics, again.links) == (experiment.dynamics, experiment.links)
