"""Says in plain words what pydantic found wrong."""

import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dflnet.errors import SettingError
from dflnet.kinds.spelling import printable, suggest

_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "keys and values",
    "float_type": "a number",
    "int_type": "a whole number",
    "list_type": "a list, such as [a, b]",
    "model_type": "keys and values",
    "string_type": "text",
    "tuple_type": "a list, such as [a, b]",
}
_BROKEN = {
    "finite_number": "must be a finite number",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_too_long": "must have at most {max_length} characters",
    "string_too_short": "must have {min_length} or more characters",
    "too_long": "must have at most {max_length} items",
    "too_short": "must have {min_length} or more items",
}


def explain(error: ValidationError, given: Any, keys: list[str]) -> SettingError:
    """The first thing wrong with a section that was `given` these values, and takes these `keys`."""
    details = error.errors(include_url=False)
    for detail in details:  # a misspelt key also explains why another is missing
        if detail["type"] in ("extra_forbidden", "invalid_key"):
            key = detail["loc"][-1]
            return SettingError(".".join(_steps(detail, given)), f"unknown key. {_mend_key(str(key), keys)}")
    # Each member of a union complains. The one that got deepest into the value is the one that was meant.
    rivals = [detail for detail in details if detail["loc"][:1] == details[0]["loc"][:1]]
    steps = max((_steps(detail, given) for detail in rivals), key=len)
    return SettingError(".".join(steps), _problem([one for one in rivals if _steps(one, given) == steps]))


def describe(value: Any) -> str:
    if isinstance(value, str):
        return f'"{printable(value)}"'
    if value is None or isinstance(value, bool):
        return {None: "nothing", True: "true", False: "false"}[value]
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "keys and values" if isinstance(value, dict) else printable(value)


def _mend_key(key: str, keys: list[str]) -> str:
    if re.search("[:=]", key):
        return "Write `key: value`, with a space after the colon."
    if "." in key and key.partition(".")[0] in keys:
        return "Dots are for --set. In a file, indent each key under its section."
    if key.isdecimal():
        return "If it is part of a number, write that with no comma, as in 0.5 or 1000."
    return suggest(key, keys)


def _steps(detail: ErrorDetails, value: Any) -> list[str]:
    """The keys and indices on the way to an error, without the names of union members."""
    steps = []
    for step in detail["loc"]:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            steps.append(str(step))
            value = value[step]
        elif detail["type"] == "missing" and step == detail["loc"][-1]:
            steps.append(str(step))
    return steps


def _problem(details: list[ErrorDetails]) -> str:
    given = details[0]["input"]
    expected, words = [], []
    for detail in details:
        kind, context = detail["type"], detail.get("ctx", {})
        if kind == "missing":
            return "this key is required."
        if kind in ("value_error", "assertion_error"):
            return str(context["error"])
        if kind in _BROKEN:
            limits = {name: describe(limit) for name, limit in context.items()}
            return f"{_BROKEN[kind].format(**limits)}, not {describe(detail['input'])}."
        if kind in ("literal_error", "enum"):
            words += re.findall("'([^']*)'", context["expected"])
            expected.append(context["expected"].replace("'", '"'))
        elif kind == "is_instance_of":
            expected.append(f"a {context['class'].lower()}")
        elif kind in _EXPECTED:
            expected.append(_EXPECTED[kind])
        else:
            return f"{detail['msg'][0].lower()}{detail['msg'][1:]}."
    problem = f"expected {' or '.join(dict.fromkeys(expected))}, not {describe(given)}."
    if isinstance(given, str) and (hint := suggest(given, words)).endswith("?"):
        return f"{problem} {hint}"
    wants_number = any("number" in form for form in expected)
    if wants_number and isinstance(given, str) and re.fullmatch(r"[0-9.]+[, %][0-9, .%]*", given[:100]):
        return f"{problem} Write a plain number, as in 0.5 or 1000."
    return problem
