"""Each command on a small and a large input. The label gives the two sizes."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

SMALL_MODEL = {"model": {"kind": "mlp", "hidden": 8}, "training": {"batch_size": 16, "local_steps": 1}}


def commands(folder: Path) -> dict[str, list[list]]:
    """A report comes after the command that writes its folder."""

    def config(name: str, nodes: int = 10, rows: int = 2_000, **sections: object) -> Path:
        content = {
            "rounds": 3,
            "topology": {"kind": "regular", "nodes": nodes, "degree": 4},
            "data": {"dataset": {"kind": "table", "path": str(_table(folder, rows)), "label": "attack"}},
            "protocol": "gossip",
            "adversary": {"fraction": 0.2, "attack": "sign_flip"},
            "runtime": {"engine": "inline", "gpus_per_node": 0},
            **SMALL_MODEL,
            **sections,
        }
        (folder / f"{name}.yaml").write_text(json.dumps(content))
        return folder / f"{name}.yaml"

    def traced(contacts: int) -> Path:
        trace = {"path": str(_contacts(folder, contacts)), "seconds_per_round": 60}
        return config(f"contacts-{contacts}", rounds=100, topology=None, dynamics={"contacts": trace})

    def sweep(seeds: int) -> Path:
        vary = {"adversary.attack": ["sign_flip", "gaussian", "ipm", "label_flip"]}
        content = {"base": str(config("base")), "seeds": seeds, "vary": vary}
        (folder / f"sweep-{seeds}.yaml").write_text(json.dumps(content))
        return folder / f"sweep-{seeds}.yaml"

    graphs = [[_graph(folder, nodes), "--count", nodes // 20, "--defense", "median"] for nodes in (60, 600)]
    runs = [config(f"run-{nodes}", nodes, 20_000, rounds=rounds) for nodes, rounds in ((10, 10), (200, 40))]
    sweeps = [sweep(seeds) for seeds in (2, 100)]
    challenges = [config(f"challenge-{nodes}", nodes, defense="median") for nodes in (6, 18)]
    found: dict[str, list[list]] = {
        "`check`, a table of 2,000 and 500,000 rows": [
            ["check", config(f"rows-{rows}", rows=rows)] for rows in (2_000, 500_000)
        ],
        "`check`, 5,000 and 500,000 contacts": [["check", traced(count)] for count in (5_000, 500_000)],
        "`place` by `cascade`, 60 and 600 nodes": [
            ["place", *graph, "--strategy", "cascade"] for graph in graphs
        ],
        "`audit --defense`, the same": [["audit", *graph] for graph in graphs],
        "`harden`, the same, 10 links": [["harden", *graph, "--links", 10] for graph in graphs],
    }
    for command, sizes, files in (
        ("launch", "inline, 100 and 8,000 rounds of a node", runs),
        ("sweep", "8 and 400 trials", sweeps),
        ("challenge", "6 and 18 nodes", challenges),
    ):
        outs = [file.with_suffix(".out") for file in files]
        found[f"`{command}`, {sizes}"] = [
            [command, file, "--out", out, "--address", "local"] for file, out in zip(files, outs, strict=True)
        ]
        found[f"`report` on each {command}"] = [["report", out] for out in outs]
    return found


def _graph(folder: Path, nodes: int) -> Path:
    file = folder / f"{nodes}.edges"
    nx.write_edgelist(nx.connected_watts_strogatz_graph(nodes, 6, 0.2, seed=0), file, data=False)
    return file


def _table(folder: Path, rows: int) -> Path:
    file, rng = folder / f"{rows}.csv", np.random.default_rng(0)
    if not file.exists():
        frame = pd.DataFrame(rng.normal(size=(rows, 12)).round(4)).add_prefix("reading_")
        frame["protocol"] = rng.choice(["tcp", "udp", "icmp"], rows)
        frame["attack"] = np.where(frame.reading_0 > frame.reading_1, "dos", "benign")
        frame.to_csv(file, index=False)
    return file


def _contacts(folder: Path, count: int) -> Path:
    file, rng = folder / f"contacts-{count}.csv", np.random.default_rng(0)
    source = rng.integers(100, size=count)
    target = (source + rng.integers(1, 100, count)) % 100
    times = np.sort(rng.integers(6_000, size=count))
    pd.DataFrame({"time": times, "source": source, "target": target}).to_csv(file, index=False)
    return file
