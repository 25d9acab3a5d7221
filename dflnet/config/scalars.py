"""What a typed word or number means, given what its key takes. What fits nothing is left for validation."""

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path
from types import NoneType
from typing import Any

from dflnet.config.schema import ANYTHING, Shape
from dflnet.config.tree import Bare
from dflnet.kinds.settings import resolve_path
from dflnet.kinds.spelling import fold

_MAX_DIGITS = 100
_WHOLE = re.compile(rf"0|-?[1-9][0-9]{{0,{_MAX_DIGITS}}}")
_DIGITS = r"[0-9]+(_[0-9]+)*"
_NUMBER = re.compile(rf"[-+]?({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.000")
_TRUTHS = {"true": True, "false": False}
_SWITCHES = _TRUTHS | {"yes": True, "no": False, "on": True, "off": False}


def scalar(value: Any, shape: Shape) -> Any:
    """`value` as the type that `shape` asks for. Raises `ValueError` if it is ambiguous or a bad path."""
    if isinstance(value, Path) and str in shape.types and Path not in shape.types:
        return str(value)
    if isinstance(value, float) and value.is_integer() and int in shape.types and float not in shape.types:
        return int(value)
    if isinstance(value, str):
        return _from_text(value, shape)
    return resolve_path(value) if Path in shape.types else value


def _from_text(text: str, shape: Shape) -> Any:
    types = (str, bool, int, float) if shape is ANYTHING else shape.types
    for choice in shape.choices:
        if choice == text:
            return choice
    for choice in shape.choices:
        if fold(getattr(choice, "value", choice)) == fold(text):
            return choice
    if str in types:
        return _where_text_would_do(text, types) if isinstance(text, Bare) else str(text)
    if NoneType in types and fold(text) == "none":
        return None
    if Path in types:
        return resolve_path(text)
    if bool in types and fold(text) in _SWITCHES:
        return _SWITCHES[fold(text)]
    numeric = int in types or float in types or any(type(choice) in (int, float) for choice in shape.choices)
    if numeric and len(text) <= _MAX_DIGITS and _NUMBER.fullmatch(text):
        return _number(text, types)
    return str(text)


def _where_text_would_do(text: str, types: tuple[type, ...]) -> Any:
    """Only the plainest spellings are not text: the node `7` is a number, but `007` and `no` are names."""
    if bool in types and fold(text) in _TRUTHS:
        return _TRUTHS[fold(text)]
    if int in types and _WHOLE.fullmatch(text):
        return int(text)
    if float in types and _NUMBER.fullmatch(text) and not re.match("0[0-9]", text):
        return float(text)
    return str(text)


def _number(text: str, types: tuple[type, ...]) -> int | float:
    if float in types and not (int in types and _WHOLE.fullmatch(text)):
        return float(text)
    if _THOUSANDS.fullmatch(text):
        raise ValueError(f"{text} could mean {text[:-4]} or {text.replace('.', '')}. Write one of those.")
    with suppress(InvalidOperation):  # an exponent beyond all use
        exact = Decimal(text)
        if exact.adjusted() < _MAX_DIGITS and exact == exact.to_integral_value():
            return int(exact)
    return float(text)
