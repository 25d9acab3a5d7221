"""The benchmarks behind docs/performance.md. Run them on a quiet machine."""

import argparse
import itertools
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from commands import commands
from stopwatch import Timing, time_command

from dflnet.cluster.warm import KEEP_FREED_MEMORY, ONE_THREAD
from dflnet.data.base import Dataset
from dflnet.progress import silent

HERE, ROOT = Path(__file__).resolve().parent, Path(__file__).resolve().parents[2]
DFLNET = [sys.executable, "-m", "dflnet"]
FLOWER = "flwr[simulation]==1.42.0"
# pfl and what it needs beyond dflnet's own dependencies.
PFL = [
    "pfl==0.6.0",
    "dp-accounting==0.5.1",
    "prv-accountant==0.2.0",
    "multiprocess",
    "dill",
    "dm-tree",
    "wrapt",
    "absl-py",
    "attrs",
]
DECENT = ["decent-bench==0.3.0", "decent-array==0.2.7", "zstandard"]
CORES = len(os.sched_getaffinity(0))
WORK = HERE / "workload.yaml"
HIGH_DYNAMICS = ROOT / "configs" / "high_dynamics.yaml"
COLUMNS = {
    "round": "Round (s)",
    "startup": "Start-up (s)",
    "whole": "Whole run (s)",
    "peak": "Peak PSS (GiB)",
}


class Bench:
    def __init__(self, scratch: Path, options: argparse.Namespace) -> None:
        self._scratch, self._repeats = scratch, options.repeats
        self._flower, self._pfl, self._baseline = options.flower, options.pfl, options.baseline
        self._has_heading = False
        self._folders = (scratch / f"run-{number}" for number in itertools.count())
        # One file for the other sides, so that none pays for decoding the dataset.
        data = Dataset.model_validate({"kind": "fashion_mnist"}).load(silent)
        train, test = data.train.take(np.random.default_rng(0).permutation(len(data.train))), data.test
        self._data = scratch / "data.npz"
        np.savez(
            self._data, x_train=train.inputs, y_train=train.labels, x_test=test.inputs, y_test=test.labels
        )

    def cnn(self) -> None:
        """Under `fedavg`, so that the accuracies compare too."""
        self._against_pfl("Plain CNN, `fedavg`", "cnn", 3, "protocol.kind=fedavg", finish=True)

    def lenet(self) -> None:
        self._against_pfl("LeNet-5", "lenet", 3)

    def wide(self) -> None:
        self._against_pfl("CNN of 32 and 64 channels", "wide", 2)

    def mlp(self) -> None:
        self._against_pfl("MLP 784-128-10", "mlp", 12)

    def sweep(self) -> None:
        self._against_baseline("Sweep of small models", lambda checkout: ["sweep", HERE / "sweep.yaml"])

    def demo(self) -> None:
        on_cpu = ["--set", "runtime.gpus_per_node=0"]
        self._against_baseline(
            "Demo", lambda checkout: ["launch", checkout / HIGH_DYNAMICS.relative_to(ROOT), *on_cpu]
        )

    def decent(self) -> None:
        """Whether pfl is still the fastest peer."""
        for network, rounds in (("mlp", 6), ("lenet", 2)):
            watch = {"weigh_at": None, "stop_after": rounds}
            sides = {
                "decent-bench": partial(self._decent_side, network, rounds + 1, **watch),
                "dflnet": partial(self._dflnet, WORK, *_training_only(network, rounds + 1), **watch),
            }
            self._row(f"{network}, a round", self._in_turns(sides), "round")

    def flower(self) -> None:
        for network, rounds in (("mlp", 10), ("cnn", 5)):
            sides = {
                "Flower": partial(self._flower_side, network, rounds),
                "dflnet": partial(self._dflnet, WORK, f"rounds={rounds}", _model(network)),
            }
            self._compare(f"{network}, {rounds} rounds", sides)

    def scale(self) -> None:
        """Each node has the same work at every size: 38 steps of the MLP, and four neighbours."""
        work = ("training.local_steps=38", *_training_only("mlp", 7))
        watch = {"weigh_at": None, "stop_after": 6, "watch_coordinator": True}
        sides = {
            str(nodes): partial(self._dflnet, WORK, f"topology.nodes={nodes}", *work, **watch)
            for nodes in (25, 250)
        }
        self._by_node(self._in_turns(sides))

    def largest(self) -> None:
        """One whole run, which needs about 21 GiB free."""
        work = (
            "topology.nodes=500",
            "runtime.recoveries=0",
            "training.local_steps=38",
            *_training_only("mlp", 5),
        )
        timing = self._dflnet(WORK, *work, watch_coordinator=True)
        del timing.round_ends[4:], timing.coordinator_ends[4:]  # the last round tests every node
        self._by_node({"500": [timing]})
        print(f"\nIt took {timing.whole:.0f} s and {timing.peak:.1f} GiB.")

    def peers(self) -> None:
        work = ("rounds=20", "training.local_steps=4", "evaluation={every: 100}")
        sampled = ("topology={kind: complete, nodes: 100}", "peers.count=4")
        sides = {
            "fixed graph": partial(self._dflnet, WORK, *work, "topology.nodes=100"),
            "random peers": partial(self._dflnet, WORK, *work, *sampled),
        }
        self._compare("100 nodes that each send to four", sides)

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
        print("\n| Command | Small: seconds | Large: seconds |\n|---|---|---|")
        for label, sizes in commands(self._scratch).items():
            cells = [_spread([self._command(arguments) for _ in range(self._repeats)]) for arguments in sizes]
            print(f"| {label} |", " | ".join(cells), "|", flush=True)

    def _command(self, arguments: list) -> float:
        if "--out" in arguments:
            shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
        started = time.monotonic()
        subprocess.run([*DFLNET, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - started

    def _against_pfl(
        self, title: str, network: str, rounds: int, *settings: str, finish: bool = False
    ) -> None:
        """Seconds a round, from the second on. dflnet tests all nodes in its last round, so that one is not timed."""
        length = rounds if finish else rounds + 1
        settings = (*settings, *_training_only(network, length))
        watch = {"weigh_at": None, "stop_after": None if finish else rounds}
        timings = self._in_turns(
            {
                "pfl": partial(self._pfl_side, network, length, **watch),
                "dflnet": partial(self._dflnet, WORK, *settings, **watch),
            }
        )
        for timing in itertools.chain(*timings.values()):
            del timing.round_ends[length - 1 :]
        self._row(f"{title}, a round", timings, "round")

    def _against_baseline(self, title: str, arguments: Callable[[Path], list]) -> None:
        if self._baseline is None:
            print(f"{title}: skipped, for want of --baseline.", file=sys.stderr)
            return

        def run(checkout: Path) -> Timing:
            out = next(self._folders)
            command = [*DFLNET, *arguments(checkout), "--out", out, "--address", "local"]
            timing = time_command(list(map(str, command)), out, {"PYTHONPATH": str(checkout)}, None)
            shutil.rmtree(out)
            return timing

        timings = self._in_turns({"baseline": partial(run, self._baseline), "dflnet": partial(run, ROOT)})
        self._row(f"{title}, whole", timings, "whole")

    def _row(self, title: str, timings: dict[str, list[Timing]], column: str) -> None:
        if not self._has_heading:
            print(f"{_processor()}, {CORES} cores. Seconds: median (least–most) of {self._repeats}\n")
            print("| Work | Against | Theirs | dflnet | Ratio | Accuracies |\n" + "|---" * 6 + "|")
            self._has_heading = True
        theirs, ours = ([getattr(timing, column) for timing in runs] for runs in timings.values())
        accuracies = [
            median(t.summary["final_accuracy"] for t in runs)
            for runs in timings.values()
            if "final_accuracy" in runs[0].summary
        ]
        cells = [
            title,
            next(iter(timings)),
            _spread(theirs),
            _spread(ours),
            f"{median(theirs) / median(ours):.2f}",
        ]
        print("|", " | ".join(cells), "|", ", ".join(f"{value:.1f}" for value in accuracies), "|", flush=True)

    def _by_node(self, timings: dict[str, list[Timing]]) -> None:
        print(
            "\n| Nodes | A round (ms a node) | The coordinator's CPU (ms a node) | Start-up (s) |\n|---|---|---|---|"
        )
        for nodes, runs in timings.items():
            shares = ([1000 * getattr(t, key) / int(nodes) for t in runs] for key in ("round", "coordinator"))
            cells = [nodes, *map(_spread, shares), _spread([timing.startup for timing in runs])]
            print("|", " | ".join(cells), "|", flush=True)

    def _in_turns(self, sides: dict[str, Callable[[], Timing]]) -> dict[str, list[Timing]]:
        """The sides take turns, so that a drift in the machine's speed falls on all alike."""
        timings: dict[str, list[Timing]] = {name: [] for name in sides}
        for _ in range(self._repeats):
            for name, run in sides.items():
                timings[name].append(run())
        return timings

    def _compare(self, title: str, sides: dict[str, Callable[[], Timing]], ratios: bool = True) -> None:
        timings = self._in_turns(sides)
        print(f"\n{title}: median (least–most) of {self._repeats}\n")
        print("| |", " | ".join(COLUMNS.values()), "| Accuracy |\n" + "|---" * (len(COLUMNS) + 2) + "|")
        values = {
            name: [[getattr(t, column) for t in runs] for column in COLUMNS] for name, runs in timings.items()
        }
        for name, runs in timings.items():
            accuracy = f"{median(t.summary['final_accuracy'] for t in runs):.1f}" if runs[0].summary else ""
            print(f"| {name} |", " | ".join(map(_spread, values[name])), f"| {accuracy} |")
        first, *others = values
        for name in others if ratios else ():
            cells = [f"{median(a) / median(b):.2f}" for a, b in zip(values[first], values[name], strict=True)]
            print(f"| {first} ÷ {name} |", " | ".join(cells), "| |")
        sys.stdout.flush()

    def _dflnet(self, config: Path, *settings: str, **watch: Any) -> Timing:
        out = next(self._folders)
        options = [word for setting in (*settings, "runtime.gpus_per_node=0") for word in ("--set", setting)]
        command = [*DFLNET, "launch", str(config), *options, "--out", str(out), "--address", "local"]
        timing = time_command(command, out, {"PYTHONPATH": str(ROOT)}, **watch)
        shutil.rmtree(out)
        return timing

    def _pfl_side(self, network: str, rounds: int, **watch: Any) -> Timing:
        # pfl asks for Python 3.12 at most, but is pure Python and runs on later ones.
        self._install("pfl", "--ignore-requires-python", *PFL)
        launcher = ["-m", "torch.distributed.run", "--nproc-per-node", CORES, "--master-addr", "127.0.0.1"]
        environment = {"PYTHONPATH": str(self._pfl), "PFL_PYTORCH_DEVICE": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
        return self._script(
            [sys.executable, *launcher, HERE / "pfl_fedavg.py", network, rounds], environment, **watch
        )

    def _decent_side(self, network: str, rounds: int, **watch: Any) -> Timing:
        self._install("decent_bench", *DECENT)
        environment = dict.fromkeys(ONE_THREAD, str(CORES)) | {"PYTHONPATH": str(self._pfl)}
        return self._script(
            [sys.executable, HERE / "decent_fedavg.py", network, rounds], environment, **watch
        )

    def _install(self, package: str, *arguments: str) -> None:
        if not (self._pfl / package).exists():
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", self._pfl]
            subprocess.run([*pip, *arguments], check=True)

    def _flower_side(self, network: str, rounds: int) -> Timing:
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
            "FLOWER_POLL_SECONDS": "0.02",
            "RAY_worker_niceness": "3",  # as dflnet's workers have
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        return self._script(
            [self._flower / "bin" / "python", HERE / "flower_server.py", network, rounds], silent_and_local
        )

    def _script(self, command: list, environment: dict[str, str], **watch: Any) -> Timing:
        """A peer gets dflnet's own settings for threads and the allocator."""
        out = next(self._folders)
        command = list(map(str, [*command, self._data, out]))
        return time_command(command, out, ONE_THREAD | KEEP_FREED_MEMORY | environment, **watch)


def _model(network: str) -> str:
    return f"model={{kind: 'own_model:Plain', network: {network}}}"


def _training_only(network: str, rounds: int) -> tuple[str, ...]:
    return f"rounds={rounds}", _model(network), "evaluation={every: 1000}", "checkpoints.every=0"


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor()


def _spread(values: list[float]) -> str:
    middle = f"{median(values):.3g}"
    return f"{middle} ({min(values):.3g}–{max(values):.3g})" if len(values) > 1 else middle


def _path(text: str) -> Path:
    return Path(text).absolute()


if __name__ == "__main__":
    usual = ("cnn", "lenet", "wide", "mlp", "sweep", "demo")
    parts = (*usual, "decent", "flower", "scale", "largest", "peers", "sizes", "memory", "commands")
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default the first six")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--baseline", type=_path, help="another checkout of dflnet, for `sweep` and `demo`")
    parser.add_argument(
        "--pfl", type=_path, default=ROOT / ".venv-pfl", help="the folder that pfl and decent-bench go into"
    )
    parser.add_argument(
        "--flower", type=_path, default=ROOT / ".venv-flower", help="Flower's own environment"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        bench = Bench(Path(folder), options)
        for part in options.parts or usual:
            getattr(bench, part)()
