"""Error messages for invalid settings, in the terms of recipe files and not of pydantic."""

import difflib
import typing
from collections.abc import Collection, Mapping
from typing import Literal

import pydantic
from pydantic.fields import FieldInfo

from wsseg_tf.core.errors import suggest_match


def describe_validation_error(
    error: pydantic.ValidationError, values: Mapping[str, object], fields: Mapping[str, FieldInfo]
) -> list[str]:
    """Returns one sentence per invalid value.

    Args:
        error: The result of validating `values`, none of whose keys is unknown or missing.
        values: The values as the user gave them, by dotted key.
        fields: The field of each key.
    """
    messages: dict[str, str] = {}
    for detail in error.errors():
        # The location of a list item ends with its index.
        key = ".".join(name for name in detail["loc"] if isinstance(name, str))
        field = fields[key]
        if detail["type"] == "literal_error":
            message = describe_invalid_choice(key, detail["input"], get_choices(field))
        elif detail["type"] == "too_short":
            message = f"'{key}' cannot be empty."
        elif typing.get_origin(field.annotation) is tuple:
            message = f"'{key}' cannot be '{values[key]}'. {field.description}"
        elif detail["type"] in ("greater_than_equal", "less_than_equal"):
            message = f"'{key}' must be {describe_range(field)}, not {values[key]}."
        else:
            message = f"'{key}' must be {_describe_type(field)}, not '{values[key]}'."
        messages.setdefault(key, message)
    return list(messages.values())


def describe_invalid_choice(key: str, value: object, choices: Collection[str]) -> str:
    """Returns a message that rejects `value` and suggests the closest of `choices`."""
    return f"'{key}' cannot be '{value}'. {suggest_match(str(value), choices)}"


def describe_unknown_key(key: str, known_keys: Collection[str]) -> str:
    """Returns a message that rejects `key` and suggests the closest of `known_keys`."""
    # Suffixes are compared, since users omit the tables of a key as well as misspell it.
    depth = key.count(".") + 1
    suffixes = {known_key: ".".join(known_key.split(".")[-depth:]) for known_key in known_keys}
    closest = difflib.get_close_matches(key, suffixes.values(), n=1)
    if not closest:
        return f"Unknown setting '{key}'. {suggest_match(key, known_keys)}"
    matches = [f"'{known_key}'" for known_key in known_keys if suffixes[known_key] == closest[0]]
    return f"Unknown setting '{key}'. Did you mean {' or '.join(matches)}?"


def describe_range(field: FieldInfo) -> str:
    """Returns the bounds of a numeric field, such as "at least 0 and at most 1"."""
    bounds = []
    for constraint in field.metadata:
        if hasattr(constraint, "ge"):
            bounds.append(f"at least {constraint.ge}")
        if hasattr(constraint, "le"):
            bounds.append(f"at most {constraint.le}")
    return " and ".join(bounds)


def get_choices(field: FieldInfo) -> tuple[str, ...]:
    """Returns the allowed values of a literal field or of its items, and () for other fields."""
    annotation = field.annotation
    if typing.get_origin(annotation) is tuple:
        annotation = typing.get_args(annotation)[0]
    if typing.get_origin(annotation) is Literal:
        return typing.get_args(annotation)
    return ()


def _describe_type(field: FieldInfo) -> str:
    if field.annotation is int:
        return "an integer"
    if field.annotation is float:
        return "a number"
    return "valid Unicode text"
