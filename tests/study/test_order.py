"""In which order a sweep's jobs start."""

from tests.support.sweeps import InProcess, fixed, grid


def failing(*nodes):
    return {"dynamics.timeline": [{"at_round": 1, "fail_nodes": list(nodes)}]}


def failures(executor):
    return [len(job.scenario.schedule[1].nodes_failed) for job in executor.jobs]


def on_a_ring(**keys):
    base = {"topology": {"kind": "ring", "nodes": 12}, "rounds": 12}
    return grid(base, **{"vary": {"adversary.placement": [fixed(0)]}, "seeds": 1, **keys})


def test_the_last_jobs_start_with_the_one_that_has_most_nodes_alive(tmp_path):
    cases = {"few": failing(*range(3, 12)), "most": failing(11), "half": failing(*range(6, 12))}
    executor = InProcess(slots=3)
    executor.sweep(on_a_ring(cases=cases), tmp_path / "out")
    assert failures(executor) == [1, 6, 9]


def test_an_arm_counts_only_on_the_nodes_that_its_adversary_can_reach(tmp_path):
    cases = {"cut off": failing(1, 11), "amid the rest": failing(5, 6, 7)}
    executor = InProcess(slots=2)
    executor.sweep(on_a_ring(cases=cases), tmp_path / "out")
    assert failures(executor) == [3, 2]


def test_earlier_jobs_go_seed_by_seed_so_that_a_sweep_that_is_cut_short_has_every_case(tmp_path):
    executor = InProcess()
    executor.sweep(
        on_a_ring(cases={"few": failing(*range(3, 12)), "most": failing(11)}, seeds=3), tmp_path / "out"
    )
    assert [job.scenario.experiment.seed for job in executor.jobs] == [0, 0, 1, 1, 2, 2]
