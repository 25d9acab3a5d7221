"""Users' own modules: importing them from beside a config, and taking them to other hosts."""

import os
import site
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial, reduce
from importlib import import_module
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dflnet.errors import InputError
from dflnet.kinds import bundles
from dflnet.kinds.imports import Sources, gather, module_of
from dflnet.kinds.spelling import printable, suggest

_DFLNET = Path(__file__).parents[1]
_MAX_NAME = 200


def load(name: str, folder: Path) -> Any:
    """What `my_module:MyClass` names. The module is in `folder` or, failing that, on `sys.path`."""
    module, _, member = name.partition(":")
    is_name = len(name) <= _MAX_NAME and all(map(str.isidentifier, f"{module}.{member}".split(".")))
    if not is_name or module.endswith(".py"):
        raise InputError(
            f'"{printable(name)}" is not of the form my_module:MyClass. '
            "Leave out .py, and write folder.my_module for a file in a folder."
        )
    beside = gather(module, partial(_read, folder))
    _refuse_installed_names(beside, folder)
    with showing_errors(f"importing {module}"):
        try:
            imported = import_module(f"{bundles.register(beside, folder)}.{module}" if beside else module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{bundles.plain_name(error.name or '')}."):
                raise
            file = folder / f"{module.replace('.', '/')}.py"
            raise InputError(f"there is no file {file}, and no installed module {module}.") from None
    try:
        return reduce(getattr, member.split("."), imported)
    except AttributeError:
        classes = [key for key, value in vars(imported).items() if isinstance(value, type)]
        hint = suggest(member, classes) if classes else "It defines no class."
        raise InputError(f'{module} has no "{member}". {hint}') from None


def sources(settings: BaseModel) -> Sources:
    """The user's files that an experiment needs: the modules of its kinds, and the siblings that they import.

    Written beside the resolved config, they let it load again. Installed packages are not among them.
    """
    needed: Sources = {}
    for module in _modules_in(settings):
        for path, source in (bundles.bundle_of(module) or _imported_by_hand(module)).items():
            if needed.setdefault(path, source) != source:
                raise InputError(f"The experiment uses two different files called {path}. Rename one.")
    return needed


def install(sources: Sources) -> None:
    """Make another process's `sources()` importable here, so that its parts unpickle. Nothing is written."""
    for path in sources:
        bundles.register(gather(module_of(path), sources.get))
    bundles.register_own_names(sources)


@contextmanager
def showing_errors(doing: str) -> Iterator[None]:
    """Turn whatever a user's code raises into an `InputError` that holds that code's traceback."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        machinery = ("<frozen ", f"{_DFLNET}{os.sep}", str(import_module("importlib").__file__))
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(machinery)]
        raise InputError(f"{doing} failed.\n{''.join(report.format()).rstrip()}") from None


def _read(folder: Path, path: str) -> str | None:
    if path.startswith("dflnet/"):  # the config may lie in dflnet's own checkout
        return None
    try:
        file = folder / path
        return decode_source(file.read_bytes()) if file.is_file() else None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {printable(path)}: {getattr(error, 'strerror', error)}.") from None


def _refuse_installed_names(beside: Sources, folder: Path) -> None:
    for path in beside:
        name = module_of(path).partition(".")[0]
        if _is_installed(name):
            raise InputError(
                f'{folder / path} has the name of the installed module "{name}". Rename it, to my_{name} say.'
            )


@cache
def _is_installed(name: str) -> bool:
    if name == "dflnet" or name in sys.stdlib_module_names:
        return True
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    return bool(spec and spec.origin and any(map(Path(spec.origin).is_relative_to, libraries)))


def _modules_in(value: Any) -> Iterator[str]:
    if isinstance(value, BaseModel):
        yield type(value).__module__
        value = dict(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _modules_in(item)


def _imported_by_hand(module: str) -> Sources:
    """The files of a module that came from `sys.path` and is not installed, such as one beside a script."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module == "__main__" or _is_installed(module.partition(".")[0]):
        return {}
    folder = Path(file).parents[module.count(".") + (Path(file).name == "__init__.py")]
    return gather(module, partial(_read, folder))
