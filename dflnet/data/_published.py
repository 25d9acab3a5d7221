"""What the published datasets share: where their files are looked for, and in which order."""

from __future__ import annotations

import tempfile
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from dflnet.data._cache import cache_folder, decoded_once
from dflnet.data.base import Data, Dataset
from dflnet.errors import InputError, SettingError
from dflnet.kinds import ConfigPath
from dflnet.progress import Progress

if TYPE_CHECKING:
    from dflnet.data._download import Resource


class Published(Dataset):
    """A dataset that torchvision decodes. Importing that takes seconds, so a cached load never does."""

    title: ClassVar[str]
    archives: ClassVar[tuple[str, ...]]
    """The files as they are published."""
    layouts: ClassVar[tuple[str, ...]]
    """Where within a folder the files may lie, torchvision's own place first."""
    debian: ClassVar[tuple[str, Path] | None] = None
    """The package that holds the files, and where it puts them."""

    root: ConfigPath | None = Field(None, description="the folder that holds the files; it is only read")

    @abstractmethod
    def files_in(self, folder: Path) -> list[Path]:
        """The dataset's files, or none unless all of them lie in this very folder."""

    @abstractmethod
    def resources(self) -> list[Resource]:
        """Where torchvision says that the archives are published."""

    @abstractmethod
    def decode(self, files: list[Path], stage: Path) -> Data:
        """Unpack `files` into the empty folder `stage`, and have torchvision read them there."""

    def load(self, progress: Progress) -> Data:
        def decode() -> Data:
            progress(f"Decoding {self.title}")
            with tempfile.TemporaryDirectory() as stage:
                return self.decode(files, Path(stage))

        try:
            files = self._under_root(self.root) if self.root else self._found_or_downloaded(progress)
            return decoded_once(f"{self.kind} {files[0].parent}", files, decode)
        except OSError as error:
            raise InputError(f"cannot read {self.title}: {error}.") from None

    def _find(self, folder: Path) -> list[Path]:
        return next(filter(None, (self.files_in(folder / layout) for layout in self.layouts)), [])

    def _under_root(self, root: Path) -> list[Path]:
        if files := self._find(root):
            return files
        problem = f"does not hold all of {self.title}" if root.is_dir() else "is not a folder"
        raise SettingError(
            "root",
            f"{root} {problem}. Put {', '.join(self.archives)} there, packed or not, or leave root out to "
            "have the data found or downloaded.",
        )

    def _found_or_downloaded(self, progress: Progress) -> list[Path]:
        cache = cache_folder() / self.kind
        for folder in (cache, self.debian[1]) if self.debian else (cache,):
            try:
                if files := self._find(folder):
                    return files
            except PermissionError:
                continue

        from dflnet.data._download import download

        try:
            download(self.resources(), cache, progress)
        except OSError as error:
            package = f"install Debian's {self.debian[0]}, " if self.debian else ""
            raise InputError(
                f"{self.title} is not on this machine, and downloading it failed ({error}). Put "
                f"{', '.join(self.archives)} in {cache}, {package}or set data.dataset.root to a folder that "
                "holds the data."
            ) from None
        return self._find(cache)
