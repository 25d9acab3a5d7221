"""GPU fractions on a real Ray that is told of GPUs which do not exist. The arithmetic stays on the CPU."""

import os
import signal
from collections import Counter

import pytest

import dflnet
from tests.support.launches import launching, on_actors
from tests.support.runs import logged, summary_of

SLOW = pytest.mark.skipif(not os.environ.get("DFLNET_SLOW_TESTS"), reason="slow: set DFLNET_SLOW_TESTS=1")


def with_gpus(count):
    """Their ids are no real device's, so that torch sees none on a machine with GPUs either."""
    ids = ",".join(str(90 + gpu) for gpu in range(count))
    return {"RAY_OVERRIDE_RESOURCES": f'{{"GPU": {count}}}', "CUDA_VISIBLE_DEVICES": ids}


def with_free(gibibytes):
    return ["tests.support.logical_gpus", str(gibibytes)]


def ring(nodes, share, rounds=1, **sections):
    topology = {"kind": "ring", "nodes": nodes}
    return on_actors({"gpus_per_node": share}, topology=topology, rounds=rounds, **sections)


def crowds(starts):
    return sorted(Counter(start["gpu"] for start in starts).values())


@pytest.mark.parametrize(
    ("nodes", "gpus", "request_", "expected", "share"),
    [
        (25, 1, "auto", [25], 0.04),
        (25, 2, "auto", [12, 13], 0.0769),
        (25, 3, "auto", [8, 8, 9], 0.1111),
        pytest.param(100, 8, "auto", [12] * 4 + [13] * 4, 0.0769, marks=SLOW),
        (5, 2, 0.3, [2, 3], 0.3),
    ],
)
def test_every_node_gets_its_share_and_devices_differ_by_one_node_at_most(
    tmp_path, nodes, gpus, request_, expected, share
):
    with launching(
        tmp_path, ring(nodes, request_), environment=with_gpus(gpus), program=with_free(80)
    ) as launch:
        status, _, errors = launch.finish()
    assert status == 0, errors
    starts = logged(launch.folder, "node_started")
    assert sorted(start["node"] for start in starts) == list(range(nodes))
    assert {start["gpu"] for start in starts} == {str(90 + gpu) for gpu in range(gpus)}
    assert crowds(starts) == expected
    assert {start["gpu_share"] for start in starts} == {share}


@pytest.mark.parametrize(
    ("program", "said"),
    [(with_free(2), "2.0 GiB free: room for 3"), (["dflnet"], "torch cannot use them")],
    ids=["too small", "unusable"],
)
def test_auto_runs_on_the_cpu_beside_a_gpu_that_will_not_do_and_says_why(tmp_path, program, said):
    with launching(tmp_path, ring(4, "auto"), environment=with_gpus(1), program=program) as launch:
        status, output, errors = launch.finish()
    assert status == 0, errors
    assert "The nodes use the CPU" in output and said in output
    assert {start["gpu_share"] for start in logged(launch.folder, "node_started")} == {0}


def test_full_devices_take_back_a_node_that_returns_and_all_nodes_after_a_crash(tmp_path):
    timeline = [{"at_round": 2, "fail_nodes": [1]}, {"at_round": 3, "return_nodes": [1]}]
    config = ring(4, 0.5, 40, dynamics={"timeline": timeline}, protocol={"kind": "tests.support.probes:Slow"})
    with launching(tmp_path, config, environment=with_gpus(2)) as launch:
        launch.reach(4)
        starts = logged(launch.folder, "node_started")
        os.kill(launch.pid_of(2), signal.SIGKILL)
        status, _, errors = launch.finish()
    assert status == 0, errors
    first, again = (start for start in starts if start["node"] == 1)
    assert (again["gpu"], again["gpu_share"]) == (first["gpu"], 0.5)
    assert crowds({start["node"]: start for start in logged(launch.folder, "node_started")}.values()) == [
        2,
        2,
    ]

    inline = ["runtime.engine=inline", "runtime.gpus_per_node=0", "protocol.kind=sab"]
    undisturbed = dflnet.launch(config, tmp_path / "inline", overrides=inline).summary
    summary = summary_of(launch.folder)
    assert (summary["model_hash"], summary["crashes"]) == (undisturbed["model_hash"], 1)


def test_shares_that_fit_in_sum_but_on_no_device_are_refused_and_leave_no_folder(tmp_path):
    with launching(tmp_path, ring(3, 0.6), environment=with_gpus(2)) as launch:
        status, _, errors = launch.finish()
    assert status == 2
    assert "runtime.gpus_per_node: at 0.6 of a GPU each, the 2 free GPUs hold 2 of the 3 nodes" in errors
    assert not launch.folder.exists()
