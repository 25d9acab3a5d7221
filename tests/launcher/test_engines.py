import os

import pytest

from dflnet import launch
from tests.support.launches import is_alive, launching, on_actors, until
from tests.support.runs import ATTACK, logged, small, summary_of, table

EVERYTHING_AT_ONCE = {
    "rounds": 10,
    "topology": {"kind": "geometric", "nodes": 7, "radius": 0.6},
    "model": {
        "kind": "cnn",
        "channels": [4, 4],
        "kernel": 3,
        "dense": 1200,
    },
    "dynamics": {
        "preset": "low",
        "at_round": 2,
        "single_arcs": True,
        "churn": {"node_failure": 0.05, "node_return": 0.5, "link_failure": 0.1},
        "mobility": {"speed": 0.1},
        "timeline": [
            {"at_round": 2, "fail_nodes": [1]},
            {"at_round": 4, "partition": [[0, 2, 3]]},
            {"at_round": 7, "heal": True, "return_nodes": [1]},
        ],
    },
    "links": {"loss": 0.1, "jitter": 1.0, "bandwidth": 1e7, "deadline": 0.9},
    "checkpoints": {"every": 4},
}
SEVERAL_EXCHANGES = {"protocol": "learn", "topology": {"kind": "complete", "nodes": 4}, "defense": "median"}


@pytest.mark.parametrize(
    ("sections", "runtime"),
    [
        (EVERYTHING_AT_ONCE, {}),
        (SEVERAL_EXCHANGES, {}),
        ({"topology": {"kind": "ring", "nodes": 2}}, {"warm_start": False}),
    ],
    ids=["every kind of dynamics", "several exchanges", "cold workers"],
)
def test_both_engines_write_the_same_results(sections, runtime, tmp_path):
    before = dict(os.environ)
    inline = launch(small(adversary=ATTACK, **sections), tmp_path / "inline")
    actors = launch(on_actors(runtime, adversary=ATTACK, **sections), tmp_path / "actors", address="local")
    timings = ("startup_seconds", "round_seconds", "wall_seconds")
    assert actors.summary | dict.fromkeys(timings) == inline.summary | dict.fromkeys(timings)
    for name in ("metrics.csv", "links.csv"):
        assert table(actors.folder / name) == table(inline.folder / name)
    assert {
        name for name in os.environ.keys() - before.keys() if "AUTH" in name or "CLUSTER" in name
    } == set()


def test_each_node_is_a_process_and_a_failed_one_really_ends(tmp_path):
    failure = {"timeline": [{"at_round": 3, "fail_nodes": [1]}]}
    config = on_actors(rounds=40, protocol="tests.support.probes:Slow", dynamics=failure)
    few_files = ["sh", "-c", 'ulimit -Sn 40; exec "$@"', "sh"]  # too few for Ray, unless dflnet raises it
    with launching(tmp_path, config, prefix=few_files) as run:
        run.reach(3)
        pids = [run.pid_of(node) for node in range(5)]
        until(lambda: not is_alive(pids[1]))
        assert [is_alive(pid) for pid in pids] == [True, False, True, True, True]
        assert len({*pids, run.process.pid}) == 6
        status, output, errors = run.finish()
    assert (status, errors) == (0, "")
    assert "a private Ray" in output
    assert "raylet" not in output
    assert str(run.folder) in output.splitlines()[-1]
    assert (summary_of(run.folder)["failed_nodes"], logged(run.folder, "node_crashed")) == ([1], [])


@pytest.mark.usefixtures("warm_workers")
def test_no_model_passes_through_the_coordinator(tmp_path):
    def tapped(hidden):
        log = tmp_path / f"{hidden}.log"
        protocol = {"kind": "tests.support.probes:Wiretap", "log": str(log)}
        config = on_actors(protocol=protocol, model={"kind": "mlp", "hidden": hidden}, adversary=ATTACK)
        summary = launch(config, tmp_path / str(hidden), address="local").summary
        return summary["sent_bytes"], [line.split() for line in log.read_text().splitlines()]

    (small_links, small_values), (large_links, large_values) = tapped(200), tapped(4000)
    assert large_links > 19 * small_links
    for direction in ("in", "out"):
        few, many = (
            [int(size) for way, size in log if way == direction] for log in (small_values, large_values)
        )
        assert len(many) >= 6 * 5  # a command and a report for each node and round
        assert max(many) < 20_000 < 4 * 256 * 200
        assert sum(many) == pytest.approx(sum(few), rel=0.05)


@pytest.mark.parametrize("every", [2, 0], ids=["checkpoints", "final models"])
def test_saved_bytes_outlast_a_launcher_that_hears_of_them_late(every, tmp_path):
    late = {
        "RAY_testing_asio_delay_us": "CoreWorkerService.grpc_server.ReportGeneratorItemReturns=300000:300000",
        "RAY_free_objects_period_milliseconds": "0",
    }
    sections = {
        "model": {"kind": "mlp", "hidden": 200},  # a smaller one travels inside its reference
        "adversary": ATTACK,
        "dynamics": {"timeline": [{"at_round": 2, "fail_nodes": [1]}, {"at_round": 6, "return_nodes": [1]}]},
        "checkpoints": {"every": every},
    }
    with launching(tmp_path, on_actors({"recoveries": 0}, **sections), environment=late) as run:
        status, _, errors = run.finish()
    assert status == 0, errors
    inline = launch(small(**sections), tmp_path / "inline")
    assert summary_of(run.folder)["model_hash"] == inline.summary["model_hash"]
