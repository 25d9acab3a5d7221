"""A dataset small enough for a run to take milliseconds."""

import numpy as np

from dflnet.data.base import Data, Dataset, Examples


class Blobs(Dataset):
    """Noisy copies of one 16×16 pattern for each of four classes."""

    def load(self, progress):
        rng = np.random.default_rng(0)
        patterns = rng.integers(0, 2, (4, 1, 16, 16)) * 40

        def draw(count):
            labels = np.arange(count) % 4
            return Examples(
                (patterns[labels] + rng.integers(0, 200, (count, 1, 16, 16))).astype(np.uint8), labels
            )

        return Data(draw(480), draw(200), classes=4)
