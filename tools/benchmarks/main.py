"""The benchmarks behind docs/performance.md. Run them on a quiet machine."""

import argparse
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
from stopwatch import Timing, time_command

from dflnet.cluster.warm import KEEP_FREED_MEMORY, ONE_THREAD
from dflnet.data.base import Dataset
from dflnet.progress import silent

HERE, ROOT = Path(__file__).parent, Path(__file__).parents[2]
DFLNET = [sys.executable, "-m", "dflnet"]
FLOWER = "flwr[simulation]==1.42.0"
WORK = HERE / "workload.yaml"
HIGH_DYNAMICS = ROOT / "configs" / "high_dynamics.yaml"
COLUMNS = {
    "round": "Round (s)",
    "startup": "Start-up (s)",
    "whole": "Whole run (s)",
    "peak": "Peak PSS (GiB)",
}


class Bench:
    def __init__(self, scratch: Path, repeats: int, flower: Path) -> None:
        self._scratch, self._repeats, self._flower = scratch, repeats, flower
        self._folders = (scratch / f"run-{number}" for number in itertools.count())
        # One file for the other sides, so that none pays for decoding the dataset.
        data = Dataset.model_validate({"kind": "fashion_mnist"}).load(silent)
        train, test = data.train.take(np.random.default_rng(0).permutation(len(data.train))), data.test
        self._data = scratch / "data.npz"
        np.savez(
            self._data, x_train=train.inputs, y_train=train.labels, x_test=test.inputs, y_test=test.labels
        )

    def mlp(self, rounds: int = 10) -> None:
        sides = {
            "Flower": partial(self._flower_side, "mlp", rounds),
            "dflnet": partial(self._dflnet, WORK, f"rounds={rounds}"),
            "floor": partial(self._script, sys.executable, "floor.py", "mlp", rounds),
        }
        if rounds == 10:
            sides["Flower, default polling"] = partial(self._flower_side, "mlp", rounds, poll_seconds=0.1)
        self._compare(f"mlp, {rounds} rounds", sides)

    def long(self) -> None:
        self.mlp(100)

    def cnn(self, rounds: int = 5) -> None:
        length = f"rounds={rounds}"
        sides = {
            "Flower": partial(self._flower_side, "cnn", rounds),
            "dflnet, the same module": partial(self._dflnet, WORK, length, "model.kind=own_model:PlainCnn"),
            "floor, the same module": partial(self._script, sys.executable, "floor.py", "cnn", rounds),
            "dflnet, its own cnn": partial(self._dflnet, WORK, length, "model.kind=cnn"),
        }
        self._compare(f"cnn, {rounds} rounds", sides)

    def demo(self) -> None:
        sides = {
            "no checkpoints": partial(self._dflnet, HIGH_DYNAMICS, "checkpoints.every=0"),
            "as shipped": partial(self._dflnet, HIGH_DYNAMICS),
        }
        self._compare("configs/high_dynamics.yaml", sides)

    def scale(self) -> None:
        same_work = ("training.local_steps=38", "rounds=6", "evaluation={every: 100}")
        sides = {
            f"{n} nodes": partial(self._dflnet, WORK, f"topology.nodes={n}", *same_work)
            for n in (25, 100, 250)
        }
        self._compare("38 steps and 4 neighbours for each node", sides)

    def sizes(self) -> None:
        large = (
            "topology.nodes=8",
            "model.hidden=12600",
            "training.local_steps=2",
            "rounds=6",
            "evaluation={every: 100}",
        )
        sides = {
            "actors, 10 million weights, 8 nodes": partial(self._dflnet, WORK, *large),
            "inline, 10 million weights, 8 nodes": partial(
                self._dflnet, WORK, *large, "runtime.engine=inline"
            ),
            "inline, the mlp workload": partial(self._dflnet, WORK, "runtime.engine=inline"),
        }
        self._compare("Other sizes and the inline engine", sides, ratios=False)

    def memory(self) -> None:
        rounds = (50, 100, 200, 300, 400, 500)
        settings = ("rounds=510", "model.kind=mlp", "training.local_steps=1", "dynamics=null")
        timing = self._dflnet(HIGH_DYNAMICS, *settings, weigh_at=rounds)
        print(
            "\nPSS of 25 nodes with two arms:",
            ", ".join(f"{timing.memory_at(r):.2f} GiB at round {r}" for r in rounds),
        )

    def commands(self) -> None:
        graph = self._scratch / "ring.edges"
        graph.write_text("".join(f"{node} {(node + step) % 50}\n" for node in range(50) for step in (1, 7)))
        large = ["--set", "topology={kind: regular, nodes: 1000, degree: 6}"]
        print("\n| Command | Seconds |\n|---|---|")
        for label, arguments in {
            "--help": ["--help"],
            "list": ["list"],
            "check, 25 nodes": ["check", HIGH_DYNAMICS],
            "check, 1,000 nodes": ["check", HIGH_DYNAMICS, *large],
            "place, swap_bpi, 50 nodes": ["place", graph, "--strategy", "swap_bpi", "--count", "5"],
            "place, capture, 50 nodes": ["place", graph, "--strategy", "capture", "--count", "5"],
            "place, capture, 50 of 1,000 nodes": [
                "place",
                HIGH_DYNAMICS,
                *large,
                "--strategy",
                "capture",
                "--count",
                "50",
            ],
            "audit, 50 nodes": ["audit", graph, "--count", "5"],
        }.items():
            print(
                f"| `{label}` | {_spread([_seconds([*DFLNET, *arguments]) for _ in range(self._repeats)])} |"
            )

    def _compare(self, title: str, sides: dict[str, Callable[[], Timing]], ratios: bool = True) -> None:
        """The sides take turns, so that a drift in the machine's speed falls on all alike."""
        timings: dict[str, list[Timing]] = {name: [] for name in sides}
        for _ in range(self._repeats):
            for name, run in sides.items():
                timings[name].append(run())
        print(f"\n{title}: median (least–most) of {self._repeats}\n")
        print("| |", " | ".join(COLUMNS.values()), "| Accuracy |\n" + "|---" * (len(COLUMNS) + 2) + "|")
        figures = {
            name: [[getattr(t, column) for t in runs] for column in COLUMNS] for name, runs in timings.items()
        }
        for name, runs in timings.items():
            accuracy = f"{median(t.summary['final_accuracy'] for t in runs):.1f}" if runs[0].summary else ""
            print(f"| {name} |", " | ".join(map(_spread, figures[name])), f"| {accuracy} |")
        first, *others = figures
        for name in others if ratios else ():
            cells = [
                f"{median(a) / median(b):.2f}" for a, b in zip(figures[first], figures[name], strict=True)
            ]
            print(f"| {first} ÷ {name} |", " | ".join(cells), "| |")
        sys.stdout.flush()

    def _dflnet(self, config: Path, *settings: str, weigh_at: tuple[int, ...] = ()) -> Timing:
        out = next(self._folders)
        options = [word for setting in (*settings, "runtime.gpus_per_node=0") for word in ("--set", setting)]
        command = [*DFLNET, "launch", str(config), *options, "--out", str(out), "--address", "local"]
        timing = time_command(command, out, {}, weigh_at)
        shutil.rmtree(out)
        return timing

    def _flower_side(self, model: str, rounds: int, poll_seconds: float = 0.02) -> Timing:
        if not (self._flower / "bin" / "flwr").exists():
            print(f"Installing Flower into {self._flower}, since it pins another Ray.", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", self._flower], check=True)
            torch = f"torch=={version('torch').partition('+')[0]}"
            subprocess.run([self._flower / "bin" / "pip", "install", "--quiet", FLOWER, torch], check=True)
        # With this file in its home, Ray asks no cloud metadata address who it is.
        (self._scratch / "ray_bootstrap_config.yaml").write_text(json.dumps({}))
        silent_and_local = {
            "HOME": str(self._scratch),
            "RAY_TMPDIR": str(self._scratch),
            "FLOWER_POLL_SECONDS": str(poll_seconds),
            "RAY_worker_niceness": "3",  # as dflnet's workers have
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        return self._script(
            self._flower / "bin" / "python", "flower_server.py", model, rounds, **silent_and_local
        )

    def _script(self, python: str | Path, script: str, model: str, rounds: int, **environment: str) -> Timing:
        out = next(self._folders)
        command = [python, HERE / script, model, rounds, self._data, out]
        return time_command(list(map(str, command)), out, ONE_THREAD | KEEP_FREED_MEMORY | environment)


def _seconds(command: list) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - started


def _spread(values: list[float]) -> str:
    middle = f"{median(values):.3g}"
    return f"{middle} ({min(values):.3g}–{max(values):.3g})" if len(values) > 1 else middle


if __name__ == "__main__":
    parts = ("mlp", "cnn", "long", "demo", "scale", "sizes", "memory", "commands")
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(parts)}; by default the first three, with Flower"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--flower", type=Path, default=ROOT / ".venv-flower", help="Flower's own environment")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        bench = Bench(Path(folder), options.repeats, options.flower.absolute())
        for part in options.parts or parts[:3]:
            getattr(bench, part)()
