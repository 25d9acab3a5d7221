"""What the partitions share."""

import numpy as np

from dflnet.errors import InputError


def check_enough(labels: np.ndarray, nodes: int) -> None:
    if len(labels) < nodes:
        raise InputError(
            f"{len(labels)} training examples cannot give each of {nodes} nodes one. "
            "Use fewer nodes, or more data."
        )
