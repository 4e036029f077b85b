"""Detects and parses the JSON and XML files of annotation tools."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.limits import JSON_LIMIT
from wsseg_tf.datasets.classes import normalize_name

_HEADER_BYTES = 2**16


def match_header(path: Path, suffix: str, pattern: re.Pattern[str]) -> bool:
    """Returns whether `path` is a file with `suffix` whose first ASCII characters match `pattern`.

    Other bytes are dropped, so the result does not depend on a byte order mark or on UTF-16.
    """
    if path.suffix.lower() != suffix or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    return pattern.search(header) is not None


def list_visible_entries(directory: Path) -> list[Path]:
    """Returns the sorted entries that are not hidden, or none if `directory` cannot be listed."""
    try:
        return sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    except OSError:
        return []


def read_json(path: Path) -> Any:
    """Returns the content of a JSON file in UTF-8 or UTF-16.

    Raises:
        DatasetError: If it is not valid JSON.
        StorageError: If it exceeds its size limit.
    """
    try:
        return json.loads(JSON_LIMIT.read(path))
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid JSON ({error}).") from error


def parse_xml(content: bytes, path: Path) -> ElementTree.Element:
    """Returns the root element. All element names are lowercase and without a namespace.

    Raises:
        DatasetError: If `content`, the bytes of `path`, is not valid XML.
    """
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DatasetError(f"{path}: not valid XML ({error}).") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def parse_class_name(value: object) -> str:
    """Returns a label as stripped text. Raises `ValueError` if it is blank or is not a scalar."""
    if not isinstance(value, str | int) or not normalize_name(str(value)):
        raise ValueError(f"the label {value!r} is not a class name")
    return str(value).strip()


def parse_size(height: Any, width: Any) -> tuple[int, int] | None:
    """Returns a stated height and width, or None if one is missing or 0."""
    size = (int(float(height or 0)), int(float(width or 0)))
    return size if all(size) else None


def format_entry_error(error: UserError, path: Path, name: str) -> str:
    """Returns the text of `error` with `name` for `path`, since a run's report may quote it."""
    return str(error).replace(str(path), name)


@contextlib.contextmanager
def translate_field_errors(source: str | Path) -> Iterator[None]:
    """Raises `DatasetError`, naming `source`, if the block reads a missing or invalid field."""
    try:
        yield
    except KeyError as error:
        raise DatasetError(f"{source}: the field {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise DatasetError(f"{source}: invalid annotation ({error}).") from error
