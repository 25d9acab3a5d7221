import subprocess
import sys

import pytest

import dflnet
from dflnet.errors import InputError
from dflnet.report.api import report
from dflnet.report.node_charts import live_arcs
from dflnet.report.run_record import read_run
from dflnet.runs.lock import locked
from tests.support.reports import Page, drawn, write_run
from tests.support.runs import ATTACK, logged, small, summary_of, table
from tests.support.stories import Story


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    config = small(
        topology={"kind": "ring_lattice", "nodes": 8, "degree": 4},
        adversary=ATTACK,
        dynamics={"node_failure": 0.3, "link_failure": 0.3, "at_round": 4},
        links={"loss": 0.2, "latency": 0.1},
    )
    folder = tmp_path_factory.mktemp("run")
    dflnet.launch(config, folder)
    return folder


def lines(axes):
    return {line.get_label(): line for line in axes.lines}


def test_a_runs_report_agrees_with_its_summary_and_metrics(run):
    with drawn() as figures:
        text = Page(report(run)).text
    summary, curves = summary_of(run), lines(figures["accuracy"].axes[0])
    assert f"Final accuracy{summary['final_accuracy']:.1f}%" in text and "not final" not in text
    assert curves["attacked"].get_ydata()[-1] == summary["final_accuracy"]
    assert curves["clean"].get_ydata()[-1] == summary["clean_final_accuracy"]
    assert (curves["attack starts"].get_xdata()[0], list(curves["nodes fail"].get_xdata())) == (2, [3])
    spent = [lines(axes)["attacked"].get_xdata()[-1] for axes in figures["costs"].axes]
    assert spent == [summary[key] for key in ("emulated_seconds", "sent_bytes", "lost_messages")]
    assert sum(lines(figures["messages"].axes[0])["lost"].get_ydata()) == summary["lost_messages"]

    nodes = table(run / "report/nodes.csv")
    last = [row for row in table(run / "metrics.csv") if (row["round"], row["arm"]) == ("6", "attacked")]
    assert {r["node"]: r["accuracy"] for r in nodes if r["accuracy"]} == {
        r["node"]: r["accuracy"] for r in last
    }
    assert [int(row["node"]) for row in nodes if row["state"] == "down"] == summary["failed_nodes"]


def test_the_network_drawn_is_the_one_that_the_run_ended_with(run):
    neighbors = logged(run, "network_changed")[-1]["neighbors"]
    assert logged(run, "link_failed")
    assert live_arcs(read_run(run)) == {(i, j) for i, others in enumerate(neighbors) for j in others or ()}


def test_the_command_draws_without_torch_or_ray_whatever_the_matplotlibrc(run, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\npdf.fonttype: 3\n")
    code = "import sys; sys.modules.update(torch=None, ray=None); from dflnet.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "report", run], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{run / 'report.html'}\n", "")
    for name in ("accuracy", "drift", "network", "nodes", "traffic", "messages", "costs"):
        assert (run / f"report/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert b"/FontFile2" in (run / f"report/{name}.pdf").read_bytes()


@pytest.mark.parametrize(
    ("status", "words"),
    [("interrupted", "was interrupted"), ("failed", "the disk is full"), (None, "has no recorded end")],
)
def test_an_unfinished_run_says_so(tmp_path, status, words):
    story = Story(6, 20)
    write_run(tmp_path, story, [*story.play(1, 12), *([story.ended(status)] if status else [])])
    with drawn():
        text = Page(report(tmp_path)).text
    assert words in text and "after 12 of 20 rounds" in text and "Accuracy in round 10" in text
    assert "Final accuracy" not in text


def test_a_run_in_its_first_round_has_a_report(tmp_path):
    write_run(tmp_path, Story(6), [])
    with locked(tmp_path), drawn() as figures:
        assert "still under way" in Page(report(tmp_path)).text
    assert list(figures) == ["network"]


def test_a_damaged_log_is_reported_up_to_the_damage(tmp_path):
    story = Story(6, 20)
    with (write_run(tmp_path, story, story.play(1, 5)) / "events.jsonl").open("ab") as file:
        file.write(b"\0\0\n")
    with drawn():
        text = Page(report(tmp_path)).text
    assert "is damaged near byte" in text and "Accuracy in round 5" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("nodes", [1, ["<b>", r"$\frac{$", "图", "=1"]])
def test_a_lone_node_and_odd_names_are_drawn(tmp_path, nodes):
    story = Story(nodes, 5, name="</title><script>", attacked=False)
    page = Page(report(write_run(tmp_path, story, [*story.play(1, 5), story.ended()])))
    assert not page.tags & {"script", "b"}
    assert all(str(text) in page.text for text in (story.name, *story.nodes))


def test_other_folders_are_refused_with_the_cause(tmp_path):
    (tmp_path / "file").touch()
    for name, cause in (("", "has neither run.json nor"), ("file", "is a file"), ("no", "does not exist")):
        with pytest.raises(InputError, match=cause):
            report(tmp_path / name)
