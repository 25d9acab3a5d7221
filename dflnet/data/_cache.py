"""The user's cache: downloads, and decoded arrays that spare later runs the decoding and its imports."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import safetensors.numpy

from dflnet.data.base import Data, Examples

# Raise this whenever a reader would decode the same files to other arrays or notes.
FORMAT = 1


def cache_folder() -> Path:
    if chosen := os.environ.get("DFLNET_CACHE"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("dflnet")


def decoded_once(source: str, files: Sequence[Path], decode: Callable[[], Data]) -> Data:
    """What `decode` gives, from the cache while `files` are unchanged. Each `source` has one entry."""
    entry = cache_folder() / "decoded" / f"{_digest(source)}.safetensors"
    stamp = _digest([FORMAT, source, *map(_identity, files)])
    with suppress(OSError, KeyError, ValueError, TypeError, safetensors.SafetensorError):
        return _read(entry, stamp)
    data = decode()
    with suppress(OSError, safetensors.SafetensorError):
        _write(entry, stamp, data)
    return data


def _read(entry: Path, stamp: str) -> Data:
    with safetensors.safe_open(entry, framework="numpy") as file:
        facts = file.metadata() or {}
        if facts["stamp"] != stamp:
            raise ValueError("the source files have changed")
        train, test = (
            Examples(file.get_tensor(f"{part}_inputs"), file.get_tensor(f"{part}_labels"))
            for part in ("train", "test")
        )
    data = Data(train, test, int(facts["classes"]), tuple(json.loads(facts["notes"])))
    if facts["checksum"] != _checksum(data):
        raise ValueError("the entry is damaged")
    return data


def _write(entry: Path, stamp: str, data: Data) -> None:
    facts = {
        "stamp": stamp,
        "checksum": _checksum(data),
        "classes": str(data.classes),
        "notes": json.dumps(data.notes),
    }
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        draft = Path(scratch, entry.name)
        safetensors.numpy.save_file(_arrays(data), draft, facts)
        draft.replace(entry)


def _arrays(data: Data) -> dict[str, np.ndarray]:
    return {
        f"{part}_{name}": np.ascontiguousarray(array)
        for part, examples in (("train", data.train), ("test", data.test))
        for name, array in vars(examples).items()
    }


def _checksum(data: Data) -> str:
    """Hashes a sum of each 4 KiB block, which is ten times as quick as a CRC of every byte."""
    parts: list[object] = [data.classes, data.notes]
    for array in _arrays(data).values():
        raw = array.reshape(-1).view(np.uint8)
        whole = len(raw) - len(raw) % 4096
        sums = raw[:whole].view(np.uint64).reshape(-1, 512).sum(axis=1)
        parts += [
            array.shape,
            array.dtype.str,
            hashlib.sha256(sums.tobytes() + raw[whole:].tobytes()).digest(),
        ]
    return _digest(parts)


def _identity(file: Path) -> tuple[str, int, int, int]:
    status = file.stat()
    # Copying tools preserve the time of modification, but cannot preserve that of the last change.
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
