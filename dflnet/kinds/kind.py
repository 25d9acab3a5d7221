"""A part of an experiment that a config chooses by its `kind`."""

import pkgutil
from importlib import import_module
from typing import Any, ClassVar, Self

from pydantic import model_serializer, model_validator

from dflnet.kinds.settings import Settings


class Kind(Settings):
    """Settings and behaviour in one frozen class.

    A family (`Topology`, `Attack`, ...) sets `family` and `default_kind`. Its built-in members are the
    subclasses in its package that set `kind`.
    """

    family: ClassVar[str]
    default_kind: ClassVar[str]
    kind: ClassVar[str]

    @classmethod
    def built_in(cls) -> dict[str, type[Self]]:
        package = import_module(cls.__module__.rpartition(".")[0])
        found = {}
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if module.name.rpartition(".")[2].startswith("_"):
                continue
            for member in vars(import_module(module.name)).values():
                if isinstance(member, type) and issubclass(member, cls) and "kind" in vars(member):
                    found[member.kind] = member
        return dict(sorted(found.items()))

    @classmethod
    def find(cls, kind: str) -> type[Self]:
        return cls.built_in()[kind]

    @model_validator(mode="wrap")
    @classmethod
    def _choose_kind(cls, value: Any, handler: Any) -> Any:
        if "family" not in vars(cls) or not isinstance(value, dict):
            return handler(value)
        settings = dict(value)
        return cls.find(settings.pop("kind", cls.default_kind)).model_validate(settings)

    @model_serializer(mode="plain")
    def _with_kind(self) -> dict[str, Any]:
        return {"kind": self.kind, **dict(self)}
