"""Digests of what settings resolve to, under which results are kept."""

import hashlib
import inspect
import json
import secrets
import sys
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from dflnet.config.dump import as_plain
from dflnet.data.base import Data
from dflnet.errors import InputError
from dflnet.kinds import Kind, bundles, user_code


def digest(*parts: Any) -> str:
    """Over arrays and whatever JSON can hold."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            whole.update(f"{part.dtype}{part.shape}".encode())
            whole.update(np.ascontiguousarray(part).data)
        else:
            whole.update(json.dumps([part], default=str).encode())
    return whole.hexdigest()[:20]


def data_digest(data: Data) -> str:
    return digest(data.train.inputs, data.train.labels, data.test.inputs, data.test.labels, data.classes)


class Contents:
    """Settings as plain data, with each file and each user's class replaced by a digest of its content.

    So a study can move to another folder or machine and keep its results. Each file is read once.
    """

    def __init__(self) -> None:
        self._known: dict[Path | type, str] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, Path):
            return self._remembered(value, _file_digest, value)
        if isinstance(value, BaseModel):
            settings = self.of(dict(value))
            if isinstance(value, Kind):
                code = "" if value.is_built_in() else self._remembered(type(value), _code_digest, value)
                return [value.name_of_kind(), code, settings]
            return settings
        if isinstance(value, dict):
            return {repr(key): self.of(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.of(item) for item in value]
        if isinstance(value, float) and value.is_integer():
            return int(value)  # a default of 100 is a typed 100.0
        return as_plain(value)

    def _remembered(self, key: Path | type, work: Any, argument: Any) -> str:
        if key not in self._known:
            self._known[key] = work(argument)
        return self._known[key]


def _file_digest(path: Path) -> str:
    if not path.is_file():
        return str(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from None


def _code_digest(part: Kind) -> str:
    kind = type(part)
    if sources := bundles.bundle_of(kind.__module__) or user_code.sources(kind.model_construct()):
        return digest(sorted(sources.items()))
    try:
        # Of a script only the class counts, or adding a seed there would change every trial.
        return digest(
            inspect.getsource(kind if kind.__module__ == "__main__" else sys.modules[kind.__module__])
        )
    except (OSError, TypeError):
        return secrets.token_hex()  # code that cannot be seen may have changed
