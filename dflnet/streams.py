"""Randomness that is addressed, not consumed: no draw depends on how many came before it."""

import hashlib

import numpy as np


def stream_seed(seed: int, purpose: str, *address: int) -> int:
    """A 63-bit seed for one purpose at one address, such as (node, round)."""
    key = "/".join([str(seed), purpose, *(str(int(part)) for part in address)])
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "big") >> 1


def stream(seed: int, purpose: str, *address: int) -> np.random.Generator:
    """The generator for one purpose at one address."""
    return np.random.default_rng(stream_seed(seed, purpose, *address))
