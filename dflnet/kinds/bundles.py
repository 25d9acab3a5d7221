"""Imports users' modules from memory, each set of sources in a package of its own.

The package is named by a digest of the sources. So two `my_rules.py` never meet in `sys.modules`, a changed
file is imported anew, and a class pickles to the same name in every process that holds the same text.
"""

import builtins
import hashlib
import linecache
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from dflnet.kinds.imports import Sources, module_of, paths_of

_PREFIX = "dflnet_user_"
_bundles: dict[str, Sources] = {}
_folders: dict[str, Path] = {}
_under_own_names: Sources = {}


def register(sources: Sources, folder: Path | None = None) -> str:
    """Make `sources` importable, and return the name of the package that holds them."""
    package = _PREFIX + _digest(sources)
    _bundles[package] = sources
    if folder:
        # Code that looks around its own file is not the same code in another folder.
        if any("__file__" in source for source in sources.values()):
            package += f"_in_{_digest(folder)}"
        _folders[package] = folder
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    return package


def register_own_names(sources: Sources) -> None:
    """Also offer `sources` under their plain names, where nothing installed has such a name."""
    _under_own_names.update(sources)


def bundle_of(module: str) -> Sources | None:
    """The sources that `module` was imported with, if it is in a bundle."""
    return _bundles.get(module.partition(".")[0].partition("_in_")[0])


def plain_name(module: str) -> str:
    """The name by which its author knows `module`."""
    return module.partition(".")[2] if module.startswith(_PREFIX) else module


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        bundle = bundle_of(name)
        sources, module = bundle or _under_own_names, plain_name(name)
        for file in paths_of(module):
            if file in sources:
                package = name.partition(".")[0] if bundle else ""
                origin = str(_folders.get(package, Path()) / file)
                loader = _Loader(sources[file], origin, package)
                spec = ModuleSpec(name, loader, origin=origin, is_package=file.endswith("/__init__.py"))
                spec.has_location = True
                return spec
        if (bundle and not module) or any(module_of(file).startswith(f"{module}.") for file in sources):
            return ModuleSpec(name, None, is_package=True)
        return None


class _Loader(Loader):
    def __init__(self, source: str, origin: str, package: str) -> None:
        self.source, self.origin, self.package = source, origin, package
        self.siblings = {module_of(file).partition(".")[0] for file in bundle_of(package) or ()}

    def exec_module(self, module: ModuleType) -> None:
        # With no time stamp, tracebacks take their lines from here and never from a file.
        lines = [f"{line}\n" for line in self.source.split("\n")]
        linecache.cache[self.origin] = (len(self.source), None, lines, self.origin)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(self.source, self.origin, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """The module's `import` statement, by which a sibling's name means the one in the same bundle."""
        top = name.partition(".")[0]
        if level or top not in self.siblings:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else import_module(f"{self.package}.{top}")


_FINDER = _Finder()
