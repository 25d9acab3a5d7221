"""run.json: what marks a folder as a run, and what must stay the same for the whole of it."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from dflnet.config.dump import resolved
from dflnet.config.experiment import Experiment
from dflnet.errors import InputError, SettingError
from dflnet.kinds import NodeId
from dflnet.scenario.scenario import Scenario, Shards

FORMAT = 1
MANIFEST = "run.json"
_FREE = ("runtime", "checkpoints", "metrics", "topology.path", "data.dataset.path", "data.dataset.root")
"""What a resume may change. Files may move, since the fingerprints cover their content."""


class Manifest(BaseModel):
    format: int = FORMAT
    nodes: list[NodeId]
    """In node order, which numbers the files in models/ and in checkpoints."""
    shape: tuple[int, ...]
    classes: int
    settings: dict[str, Any]
    fingerprints: dict[str, str]

    @classmethod
    def of(cls, scenario: Scenario, shards: Shards) -> Self:
        return cls(
            nodes=scenario.site.ids,
            shape=scenario.shape,
            classes=scenario.classes,
            settings=_fixed_settings(scenario.experiment),
            fingerprints=_fingerprints(scenario, shards),
        )

    def refuse_other_settings(self, experiment: Experiment) -> None:
        now = _fixed_settings(experiment)
        # A key that the manifest lacks within a section is one that a later dflnet has added.
        new_sections = [
            key for key in ("adversary", "dynamics", "links") if key in now and key not in self.settings
        ]
        for key in (*new_sections, *_differences(self.settings, now)):
            raise SettingError(
                key, "differs from what the run was launched with. Launch a new run to change it."
            )

    def refuse_other_inputs(self, scenario: Scenario, shards: Shards) -> None:
        for what in _differences(self.fingerprints, _fingerprints(scenario, shards)):
            raise InputError(
                f"The run was launched with other {what} than its config gives now, so it cannot go on."
            )


def read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has format {content['format']}, from a newer dflnet. Upgrade dflnet.")
        return Manifest.model_validate(content)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} cannot be read: {error}") from None


def _fixed_settings(experiment: Experiment) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(json.dumps(resolved(experiment), default=str))
    return settings


def _differences(then: Any, now: Any, key: str = "") -> Iterator[str]:
    if key in _FREE:
        return
    if isinstance(then, dict) and isinstance(now, dict):
        for name in then:
            yield from _differences(then[name], now.get(name), f"{key}.{name}".lstrip("."))
    elif then != now:
        yield key


def _fingerprints(scenario: Scenario, shards: Shards) -> dict[str, str]:
    train, test = shards.data.train, shards.data.test
    changes = [
        [round, c.nodes_failed, c.nodes_returned, c.arcs_failed, c.arcs_returned]
        for round, c in sorted(scenario.schedule.items())
    ]
    return {
        "nodes or links": _digest([scenario.site.ids, sorted(scenario.site.graph.edges)]),
        "adversaries": _digest(sorted(scenario.adversaries(scenario.arms[0]))),
        "failures": _digest(changes),
        "data": _digest(train.inputs, train.labels, test.inputs, test.labels),
        "shards": _digest(*shards.rows),
    }


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else json.dumps(part, default=int).encode())
    return digest.hexdigest()
