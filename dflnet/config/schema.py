"""What a settings class takes under each key, worked out once from its annotations."""

from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from dflnet.kinds import Kind, Settings


@dataclass(frozen=True)
class Shape:
    """The forms that a value may take."""

    types: tuple[type, ...] = ()
    """Empty, along with `choices`, if anything goes."""
    choices: tuple[Any, ...] = ()
    sections: tuple[type[Settings], ...] = ()
    item_type: Any = Any
    key_type: Any = Any

    @cached_property
    def items(self) -> "Shape":
        """The shape of a list's items, or of a dict's values."""
        return shape_of(self.item_type)

    @cached_property
    def keys(self) -> "Shape":
        return shape_of(self.key_type)


ANYTHING = Shape()


def shape_of(annotation: Any) -> Shape:
    types: list[type] = []
    choices: list[Any] = []
    item_type: Any = Any
    key_type: Any = Any
    for member in _members(annotation):
        origin, arguments = get_origin(member) or member, get_args(member)
        if origin is Any:
            return ANYTHING
        if origin is Literal:
            choices += arguments
        elif isinstance(origin, type) and issubclass(origin, Enum):
            choices += origin
        elif isinstance(origin, type):
            types.append(origin)
            if hasattr(origin, "keys") and len(arguments) == 2:
                key_type, item_type = arguments
            elif arguments:
                item_type = Union[tuple(argument for argument in arguments if argument is not ...)]  # noqa: UP007
    sections = tuple(member for member in types if issubclass(member, Settings))
    return Shape(tuple(types), tuple(choices), sections, item_type, key_type)


def _members(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for argument in get_args(annotation) for member in _members(argument)]
    return [annotation]


@cache
def shapes_in(section: type[Settings]) -> dict[str, Shape]:
    """The shape under each key of a section."""
    if not section.__pydantic_fields_complete__:
        section.model_rebuild()
    return {field.alias or name: shape_of(field.annotation) for name, field in section.model_fields.items()}


@cache
def keeping_null(section: type[Settings]) -> set[str]:
    """The keys for which null is a value of its own, because they allow it and default to something else."""
    return {
        key
        for (key, shape), field in zip(shapes_in(section).items(), section.model_fields.values(), strict=True)
        if NoneType in shape.types and field.default is not None and not rivals(section, key)
    }


def rivals(section: type[Settings], key: str) -> list[str]:
    """The keys that may not be given together with `key`."""
    return [
        rival
        for groups in section.alternatives
        if any(key in group for group in groups)
        for group in groups
        if key not in group
        for rival in group
    ]


def is_family(section: type[Settings]) -> bool:
    return issubclass(section, Kind) and "family" in vars(section)
