"""Dotted keys such as `crf.passes`, and their conversion to and from nested tables."""

from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from wsseg_tf.config.schema import Settings


def flatten_table(table: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Returns the values of a nested table by dotted key, each preceded by `prefix`."""
    values: dict[str, object] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            values.update(flatten_table(value, f"{prefix}{key}."))
        else:
            values[f"{prefix}{key}"] = value
    return values


def unflatten_table(values: Mapping[str, object]) -> dict[str, object]:
    """Returns the nested table of values with dotted keys, in the same order."""
    root: dict[str, Any] = {}
    for key, value in values.items():
        *table_names, name = key.split(".")
        table = root
        for table_name in table_names:
            table = table.setdefault(table_name, {})
        table[name] = value
    return root


def collect_fields(settings_class: type[Settings], prefix: str = "") -> dict[str, FieldInfo]:
    """Returns the field of every setting in a class and its nested tables, by dotted key."""
    fields: dict[str, FieldInfo] = {}
    for name, field in settings_class.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            fields.update(collect_fields(field.annotation, f"{prefix}{name}."))
        else:
            fields[f"{prefix}{name}"] = field
    return fields
