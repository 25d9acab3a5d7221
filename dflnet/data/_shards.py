"""What the partitions share."""

import numpy as np

from dflnet.errors import InputError


def check_enough(labels: np.ndarray, nodes: int) -> None:
    if len(labels) < nodes:
        raise InputError(
            f"{len(labels)} training examples cannot give each of {nodes} nodes one. "
            "Use fewer nodes, or more data."
        )


def rows_by_value(values: np.ndarray, count: int = 0) -> list[np.ndarray]:
    """For each of 0, 1, ..., and at least `count` of them, the rows that hold it, in order."""
    return np.split(np.argsort(values, kind="stable"), np.cumsum(np.bincount(values, minlength=count))[:-1])
