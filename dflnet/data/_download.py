"""Downloads that happen once, and leave either the verified file or nothing."""

import fcntl
import hashlib
import os
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from dflnet.progress import Progress

TIMEOUT_SECONDS = 20
MAX_BYTES = 2**29


@dataclass(frozen=True)
class Resource:
    name: str
    urls: list[str]
    md5: str


def download(resources: list[Resource], folder: Path, progress: Progress) -> None:
    """Fetch the files that `folder` lacks. Raises OSError if one cannot be had."""
    folder.mkdir(parents=True, exist_ok=True)
    # The system releases this lock when its holder dies, so a killed download blocks no later one.
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another process's download")
            fcntl.flock(lock, fcntl.LOCK_EX)
        for resource in resources:
            if not (folder / resource.name).is_file():
                _fetch(resource, folder, progress)


def _fetch(resource: Resource, folder: Path, progress: Progress) -> None:
    draft = folder / f".{resource.name}.part"
    failures = []
    for url in resource.urls:
        try:
            _copy(url, resource, draft, progress)
        except (OSError, HTTPException) as error:
            failures.append(f"{url}: {getattr(error, 'reason', error)}")
        else:
            draft.replace(folder / resource.name)
            return
        finally:
            draft.unlink(missing_ok=True)
    raise OSError("; ".join(failures))


def _copy(url: str, resource: Resource, draft: Path, progress: Progress) -> None:
    task = f"Downloading {resource.name}"
    progress(task)
    digest = hashlib.md5(usedforsecurity=False)
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, draft.open("wb") as file:
        total = response.length or 0
        while chunk := response.read1(2**18):
            file.write(chunk)
            digest.update(chunk)
            if file.tell() > MAX_BYTES:
                raise OSError(f"it sent more than {MAX_BYTES:,} bytes")
            progress(task, file.tell(), total)
        file.flush()
        os.fsync(file.fileno())
    if digest.hexdigest() != resource.md5:
        raise OSError("what it sent has the wrong checksum")
