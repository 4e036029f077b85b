"""Cells in which a program has saved a list of tags."""

import ast
import json
import re

from wsseg_tf.formats.tag_table.headers import rank_tag_header

_QUOTED_ITEM = r"""(?:'[^'\\]*'|"[^"\\]*")"""
# NumPy writes no commas between the items, and R writes `c("a", "b")`.
_QUOTED_LIST = re.compile(rf"(?:\[|c\()\s*(?:{_QUOTED_ITEM}[\s,]*)+[\])]")
_MAX_LITERAL_LENGTH = 10_000


def parse_list_cell(cell: str) -> list[str] | None:
    """Parses a list in the syntax of JSON, Python, NumPy or R, or an annotation of Label Studio.

    Returns:
        The tags, each of which may have spaces and commas. None if `cell` has no such syntax.
    """
    if not cell.startswith(("[", "{", "(", "c(")):
        return None
    if _QUOTED_LIST.fullmatch(cell):
        return [item[1:-1].strip() for item in re.findall(_QUOTED_ITEM, cell)]
    try:
        return _collect_tags(_parse_literal(cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _parse_literal(cell: str) -> object:
    try:
        return json.loads(cell)
    except ValueError:
        if len(cell) > _MAX_LITERAL_LENGTH:
            raise
        return ast.literal_eval(cell)


def _collect_tags(value: object) -> list[str]:
    if isinstance(value, dict):
        return _collect_object_tags(value)
    if isinstance(value, list | tuple | set):
        return [tag for item in value for tag in _collect_tags(item)]
    return [] if value is None else [str(value).strip()]


def _collect_object_tags(value: dict[object, object]) -> list[str]:
    """Label Studio's keys are `choices`, `taxonomy`, `rectanglelabels` and so on."""
    for key, item in value.items():
        if key == "taxonomy" and isinstance(item, list):
            return _collect_tags([path[-1:] for path in item])
        if str(key).endswith("labels") or rank_tag_header(str(key)) > 1:
            return _collect_tags(item)
    if all(isinstance(item, bool) or item in (0, 1) for item in value.values()):
        return [str(key) for key, item in value.items() if item]
    if "name" in value:
        return _collect_tags(value["name"])
    raise ValueError("The object has no key that holds tags.")
