"""Helpers for tests that load a config from text."""

from textwrap import dedent

import pytest

from dflnet.config.loader import load_config
from dflnet.errors import InputError

FULL_CONFIG = """\
name: high-dynamics
seed: 3
rounds: 100
topology: {kind: geometric, nodes: 25, radius: 0.25}
data:
  dataset: {kind: fashion_mnist}
  partition: {kind: iid}
training:
  optimizer: sgd  # with no momentum
  lr: 0.001
  local_steps: 2
adversary:
  count: 2
  start_round: 25
  placement:
    kind: fixed
    nodes: [1, 2]
  attack: {kind: fgsm, epsilon: 100}
dynamics: {preset: high, at_round: 10}
evaluation: {every: 5, samples: all}
"""


class ConfigFolder:
    """A folder with `mine.yaml` in it."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.path = folder, folder / "mine.yaml"

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(dedent(text).encode() if isinstance(text, str) else text)

    def load(self, text, *overrides):
        self.write(self.path.name, text)
        return load_config(self.path, overrides).experiment

    def refusal(self, text, *overrides):
        """The message for a bad config, without the folder's name."""
        with pytest.raises(InputError) as caught:
            self.load(text, *overrides)
        return str(caught.value).replace(f"{self.folder}/", "")
