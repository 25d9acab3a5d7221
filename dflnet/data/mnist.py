"""MNIST and Fashion-MNIST, which share one file format."""

import gzip
import tempfile
from pathlib import Path

import numpy as np

from dflnet.data.base import Data, Dataset, Examples
from dflnet.kinds import ConfigPath
from dflnet.progress import Progress


class FashionMnist(Dataset):
    """Zalando's 70,000 grey 28×28 images of clothing, in 10 classes."""

    kind = "fashion_mnist"
    root: ConfigPath | None = None

    def load(self, progress: Progress) -> Data:
        from torchvision.datasets import FashionMNIST

        with tempfile.TemporaryDirectory() as stage:
            raw = Path(stage, "FashionMNIST", "raw")
            raw.mkdir(parents=True)
            for file in (self.root or Path("/usr/share/datasets/fashion-mnist")).glob("*.gz"):
                (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
            parts = [FashionMNIST(stage, train=train) for train in (True, False)]
        train, test = (Examples(p.data.numpy()[:, np.newaxis], p.targets.numpy()) for p in parts)
        return Data(train, test, 10)
