"""The real `ray up` on the shipped ssh file, and one cluster's life. The last two tests take it apart."""

import re
import sys
from collections import Counter

import pytest

from tests.support.hosts import HOSTS, eventually, finish, lab
from tests.support.ray_up import INSTALLED, catch_usage_reports, check_out, hurry, ray, start_ray
from tests.support.runs import logged, summary_of
from tests.support.small_run import single_machine_hash, write_experiment

LAUNCH = "dflnet launch study/mine.yaml --set model.gate=/tmp/gate --set metrics.linger=0"


@pytest.fixture(scope="module")
def expected_hash(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return single_machine_hash(write_experiment(folder), folder / "run")


@pytest.fixture(scope="module")
def cluster(expected_hash):
    with lab() as hosts:
        check_out(hosts)
        hurry(hosts)
        catch_usage_reports(hosts)
        write_experiment(hosts.head.home / "study")
        ray(hosts, "up", "--yes")
        yield hosts


def remains_of_runs(cluster):
    """Warm parents, workers and folders, by host."""
    of_a_run = re.compile(r"^(?!\S+/raylet ).*(warm\.py|default_worker|/tmp/dflnet-)|^ray::(?!\w+Agent)")
    return [
        (host.name, remnant)
        for host in cluster.hosts
        for remnant in (*filter(of_a_run.search, host.commands()), *host.path("/tmp").glob("dflnet*"))
    ]


def assert_runs_leave_nothing(cluster):
    assert eventually(lambda: not remains_of_runs(cluster), 60), remains_of_runs(cluster)


def wait_for_checkpoint(run, launcher):
    eventually(lambda: logged(run, "checkpoint_saved") or launcher.poll() is not None)
    assert launcher.poll() is None, launcher.communicate()[0]


def test_two_runs_wait_for_all_hosts_share_them_evenly_and_end_on_the_single_machine_hash(
    cluster, expected_hash
):
    head, gate = cluster.head, cluster.head.path("/tmp/gate")
    gate.touch()
    # `ray up` has returned, but the head has only begun to set up its workers.
    launch = f"{LAUNCH} --set runtime.hosts=3"
    first = start_ray(cluster, "exec", f"--port-forward 9464 '{launch} --out runs/first'")
    second = head.start(f"{launch} --set metrics.port=0 --out runs/second")
    wait_for_checkpoint(head.home / "runs/first", first)
    wait_for_checkpoint(head.home / "runs/second", second)
    assert {host for host, _ in remains_of_runs(cluster)} == set(HOSTS)

    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:9464/metrics').read().decode())"
    assert 'dflnet_round{run="first"} 2' in cluster.laptop.run(f'{sys.executable} -c "{fetch}"')
    gate.unlink()
    finish(first)
    assert "3 hosts: ada (10.77.0.11), ben (10.77.0.12), cy (10.77.0.13)" in finish(second)

    ray(cluster, "rsync-down", "runs/ runs/")
    for name in ("first", "second"):
        run = cluster.laptop.home / "checkout/runs" / name
        assert (summary_of(run)["model_hash"], summary_of(run)["crashes"]) == (expected_hash, 0)
        assert Counter(node["host"] for node in logged(run, "node_started")) == dict.fromkeys(HOSTS, 2)
    for worker in cluster.workers:
        assert not [*worker.home.rglob("my_model*"), *worker.home.rglob("*.npz"), *worker.home.glob("runs/*")]
    assert_runs_leave_nothing(cluster)


def test_every_host_gets_the_package_and_nothing_private(cluster):
    for host in cluster.hosts:
        assert eventually((host.home / INSTALLED / "bin/dflnet").exists)
        assert (host.home / INSTALLED / "dflnet/cluster/hosts.py").exists()
        assert not list(host.home.rglob("not-for-the-hosts"))


def test_a_host_that_never_comes_is_refused_with_the_list_of_those_that_did(cluster):
    said = cluster.head.run(f"{LAUNCH} --set runtime.hosts=4 --set runtime.start_timeout=1 --out few", 2)
    assert "of 4 hosts (" in said
    assert cluster.head.address in said
    assert not (cluster.head.home / "few").exists()


def test_a_host_with_another_dflnet_is_refused_by_name(cluster):
    version = cluster.workers[0].home / INSTALLED / "dflnet/version.py"
    eventually(version.exists)
    original = version.read_text()
    version.write_text('__version__ = "0.0.1"\n')
    try:
        said = cluster.head.run(f"{LAUNCH} --set runtime.hosts=3 --out other", 2)
    finally:
        version.write_text(original)
    assert re.findall(r"On host (.*), dflnet is (\S+)", said) == [("ben (10.77.0.12)", "0.0.1")]
    assert not (cluster.head.home / "other").exists()


def test_the_cluster_refuses_another_token(cluster):
    said = cluster.head.run(f"RAY_AUTH_TOKEN=another {LAUNCH} --out stranger", 2)
    assert "Cannot join the Ray cluster" in said
    assert "token" in said


def test_a_machine_outside_the_cluster_is_told_to_launch_on_a_host(cluster):
    write_experiment(cluster.laptop.home / "checkout/study")
    launch = f"cd checkout && {sys.executable} -m {LAUNCH} --address {cluster.head.address}:6379 --out far"
    assert "Run dflnet on a host of the cluster" in cluster.laptop.run(launch, 2)


def test_a_killed_launcher_leaves_nothing_on_any_host(cluster):
    head, gate = cluster.head, cluster.head.path("/tmp/gate")
    gate.touch()
    launcher = head.start(f"{LAUNCH} --set runtime.hosts=3 --out killed & echo $! >launcher.pid; wait $!")
    wait_for_checkpoint(head.home / "killed", launcher)
    head.run("kill -KILL $(cat launcher.pid)")
    finish(launcher, 137)
    assert_runs_leave_nothing(cluster)
    gate.unlink()


def test_a_run_survives_the_loss_of_a_whole_host(cluster, expected_hash):
    run, doomed = cluster.head.home / "bereft", cluster.workers[-1]
    doomed.path("/tmp/gate").touch()
    launcher = cluster.head.start(
        f"{LAUNCH} --set runtime.hosts=3 --set runtime.node_timeout=15 --out bereft"
    )
    wait_for_checkpoint(run, launcher)
    cluster.pull_the_plug(doomed)
    finish(launcher)
    assert (summary_of(run)["model_hash"], summary_of(run)["crashes"]) == (expected_hash, 1)
    assert [event["round"] for event in logged(run, "run_resumed")] == [2]
    assert Counter(node["host"] for node in logged(run, "node_started")[-6:]) == {"ada": 3, "ben": 3}
    assert_runs_leave_nothing(cluster)


def test_ray_down_leaves_no_process_and_no_usage_report_was_sent(cluster):
    log = cluster.head.path("/tmp/ray").glob("session_2*/logs/dashboard.log")
    assert "Usage reporting is disabled" in next(log).read_text()
    ray(cluster, "down", "--yes")

    def left():
        return [(host.name, it) for host in cluster.hosts for it in host.commands() if "[listener]" not in it]

    assert eventually(lambda: not left()), left()
    assert not (cluster.laptop.home / "usage-report").exists()
