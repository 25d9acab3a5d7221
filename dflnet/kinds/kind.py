"""A part of an experiment that a config chooses by its `kind`."""

import inspect
import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, ClassVar, Self

from pydantic import model_serializer, model_validator

from dflnet.errors import InputError, within
from dflnet.kinds import bundles, user_code
from dflnet.kinds.settings import Settings, folder_of
from dflnet.kinds.spelling import match, printable, suggest

_named_as: dict[type, str] = {}
_installed = cache(entry_points)  # reads every installed package's metadata


class Kind(Settings):
    """Settings and behaviour in one frozen class.

    A family (`Topology`, `Attack`, ...) sets `family` and `default_kind`. Its built-in members are the
    subclasses in its package that set `kind`. Any other subclass goes by `my_module:MyClass`, or by the name
    of an entry point in the group `dflnet.<family>`.
    """

    family: ClassVar[str]
    default_kind: ClassVar[str]
    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" not in vars(cls) and not cls.is_built_in():
            cls.kind = cls.name_of_kind()  # so that it never passes for the built-in kind that it extends

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("dflnet.")

    @classmethod
    def name_of_kind(cls) -> str:
        """What a config calls this kind."""
        if cls.is_built_in() and "kind" in vars(cls):
            return cls.kind
        return _named_as.get(cls) or f"{bundles.plain_name(cls.__module__)}:{cls.__qualname__}"

    @classmethod
    def built_in(cls) -> dict[str, type[Self]]:
        return dict(_scan(cls))

    @classmethod
    def offered(cls) -> list[str]:
        """The names of the kinds that installed packages offer."""
        return sorted(_entry_points(cls.family).keys() - _scan(cls).keys())

    @classmethod
    def find(cls, kind: str | type) -> type[Self]:
        """The class that a config means by `kind`. If there is none, an `InputError` says why."""
        if isinstance(kind, type):
            return cls._member(kind, kind.__qualname__)
        if not isinstance(kind, str):
            raise InputError(f"expected a name, such as {cls.default_kind}.")
        if built_in := match(kind, _scan(cls)):
            return _scan(cls)[built_in]
        if ":" in kind:
            name, found = str(kind), user_code.load(kind, folder_of(kind))
        elif name := match(kind, cls.offered()) or "":
            with user_code.showing_errors(f"loading the entry point {name}"):
                found = _entry_points(cls.family)[name].load()
        else:
            raise InputError(f'unknown "{printable(kind)}". {suggest(kind, [*_scan(cls), *cls.offered()])}')
        member = cls._member(found, name)
        # A user's module that only passes on an installed class is not kept with the run.
        if ":" not in name or bundles.bundle_of(member.__module__):
            _named_as[member] = name
        return member

    @classmethod
    def _member(cls, found: Any, name: str) -> type[Self]:
        if not isinstance(found, type) or not issubclass(found, cls) or found is cls:
            raise InputError(f"{name} must be a subclass of dflnet.parts.{cls.__name__}.")
        if inspect.isabstract(found):
            raise InputError(f"{name} must define {', '.join(sorted(found.__abstractmethods__))}.")
        if "kind" in found.model_fields:
            raise InputError(f"{name} has a setting called kind. Remove it: the config names the class.")
        return found

    @model_validator(mode="wrap")
    @classmethod
    def _choose_kind(cls, value: Any, handler: Any) -> Any:
        if "family" not in vars(cls) or not isinstance(value, dict | str):
            return handler(value)
        settings = {"kind": value} if isinstance(value, str) else dict(value)
        with within("kind"):
            chosen = cls.find(settings.pop("kind", cls.default_kind))
        return chosen.model_validate(settings)

    @model_serializer(mode="plain")
    def _with_kind(self) -> dict[str, Any]:
        return {"kind": self.name_of_kind(), **dict(self)}


@cache
def _scan(family: type[Kind]) -> dict[str, Any]:
    package = import_module(family.__module__.rpartition(".")[0])
    found = {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if module.name.rpartition(".")[2].startswith("_"):
            continue
        for member in vars(import_module(module.name)).values():
            if isinstance(member, type) and issubclass(member, family) and "kind" in vars(member):
                found[member.kind] = member
    return dict(sorted(found.items()))


@cache
def _entry_points(family: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in _installed().select(group=f"dflnet.{family}")}
