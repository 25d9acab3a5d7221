"""Turns a tree into settings. Inner sections are built first, so every error knows its key."""

from contextlib import nullcontext
from typing import Any, cast, get_origin

from pydantic import ValidationError

from dflnet.config.scalars import scalar
from dflnet.config.schema import (
    annotation_of,
    contents,
    fields_of,
    is_family,
    keeps_null,
    members,
    rivals,
    sections_in,
)
from dflnet.config.tree import ConfigNode, blame
from dflnet.config.wording import explain
from dflnet.errors import InputError, SettingError, within
from dflnet.kinds import Kind, Settings
from dflnet.kinds.spelling import match
from dflnet.kinds.user_code import showing_errors


def validate[S: Settings](tree: ConfigNode, settings: type[S]) -> S:
    """The settings that `tree` describes, or an `InputError` that names the place and the key.

    A field of type `Any` gets plain values. For their places and folders, use `tree.get`.
    """
    with blame(tree), within(""):
        return cast(S, _section(tree, settings))


def spelled_out(node: ConfigNode, section: type[Settings]) -> ConfigNode:
    """An empty section as `{}`, and a family's `ring` as `{kind: ring}`."""
    if node.value is None:
        return node._replace(value={})
    if is_family(section) and isinstance(node.value, str | type):
        return node._replace(value={"kind": node})
    return node


def chosen_kind(node: ConfigNode, family: type[Settings]) -> type[Kind]:
    """The member of `family` that a spelled-out section chooses."""
    assert issubclass(family, Kind)
    kind = node.get("kind")
    with within("kind"):
        return family.find(family.default_kind if kind is None or kind.value is None else kind.value)


def _section(node: ConfigNode, section: type[Settings]) -> Settings:
    node = spelled_out(node, section)
    if not isinstance(node.value, dict):
        return _build(section, _value(node, Any), [])
    if is_family(section):
        section = chosen_kind(node, section)
    is_users = not section.__module__.startswith("dflnet.")
    with showing_errors(f"checking the settings of {section.__name__}") if is_users else nullcontext():
        keys = ["kind", *fields_of(section)] if issubclass(section, Kind) else list(fields_of(section))
        return _build(section, _given(node, section, keys), keys)


def _given(node: ConfigNode, section: type[Settings], keys: list[str]) -> dict[Any, Any]:
    given: dict[Any, Any] = {}
    typed_as: dict[Any, Any] = {}
    for typed, child in node.value.items():
        key = match(typed, keys) or str(typed)
        if typed_as.setdefault(key, typed) is not typed:
            raise SettingError(str(typed), f'this key is repeated; it is also given as "{typed_as[key]}".')
        if key == "kind" and issubclass(section, Kind):
            continue
        with within(key):
            value = _value(child, annotation_of(section, key))
        if value is None and key in keys and not keeps_null(section, key):
            continue
        for rival in rivals(section, key):
            if rival in given:
                raise SettingError(key, f"give either {rival} or {key}, not both.")
        given[key] = value
    return given


def _build(section: type[Settings], given: Any, keys: list[str]) -> Settings:
    try:
        return section.model_validate(given)
    except ValidationError as error:
        raise explain(error, given, keys) from None


def _value(node: ConfigNode, annotation: Any) -> Any:
    value, sections = node.value, sections_in(annotation)
    keys, items = contents(annotation)
    if isinstance(value, list):
        values = [_child(index, item, items) for index, item in enumerate(value)]
        origins = [get_origin(member) or member for member in members(annotation)]
        return tuple(values) if tuple in origins and list not in origins else values
    if isinstance(value, dict) and not sections:
        return {_value(ConfigNode(key), keys): _child(key, item, items) for key, item in value.items()}
    if not isinstance(value, dict):
        try:
            value = scalar(value, annotation)
        except ValueError as error:
            raise InputError(str(error)) from None
        if value is None or not any(map(is_family, sections)):
            return value
    return _best_section(node, sections)


def _child(key: Any, node: ConfigNode, annotation: Any) -> Any:
    with within(str(key)):
        return _value(node, annotation)


def _best_section(node: ConfigNode, sections: list[type[Settings]]) -> Settings:
    """The first of a union's sections that fits. If none does, the error of the one with most of the keys."""
    errors = []
    for section in sections:
        try:
            return _section(node, section)
        except InputError as error:
            errors.append((section, error))
    raise max(errors, key=lambda pair: sum(bool(node.get(key)) for key in pair[0].model_fields))[1]
