"""Multi-hot tables, which have one boolean column per class."""

import collections
import functools
import math
from collections.abc import Mapping, Sequence

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.tag_table.table import Table

# With the spellings of German, French and Spanish spreadsheets.
_TRUE_WORDS = "true yes y x ✓ ✔ present wahr ja vrai oui verdadero sí"
_FALSE_WORDS = "false no n absent falsch nein faux non falso"
_BOOLEAN_BY_WORD = {
    **dict.fromkeys(_TRUE_WORDS.split(), True),
    **dict.fromkeys(["", *_FALSE_WORDS.split()], False),
}
_UNCERTAIN = -1.0
_BOOLEAN_BY_NUMBER = {1.0: True, 0.0: False, _UNCERTAIN: False}


@functools.lru_cache(maxsize=256)
def parse_number(cell: str) -> float | None:
    """Returns the finite value of `cell`, which may have a decimal comma, or else None."""
    try:
        number = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in cell else None


@functools.lru_cache(maxsize=256)
def parse_boolean(cell: str) -> bool | None:
    """Returns the truth value of `cell`, or None if it is not a boolean. A blank one is False."""
    number = parse_number(cell)
    if number is None:
        return _BOOLEAN_BY_WORD.get(normalize_name(cell))
    return _BOOLEAN_BY_NUMBER.get(number)


def is_uncertain(cell: str) -> bool:
    """Returns whether `cell` is -1, which means uncertain in CheXpert and absent in VOC."""
    return parse_number(cell) == _UNCERTAIN


def is_boolean_column(table: Table, column: int) -> bool:
    """Returns whether every cell at the index `column` is a boolean."""
    return all(parse_boolean(cell) is not None for cell in table.get_column(column))


def is_probably_boolean_column(table: Table, column: int) -> bool:
    """Returns whether `column` is a class, perhaps with typos or counts, and not text or sizes."""
    cells = [cell for cell in table.get_column(column) if cell]
    booleans = [cell for cell in cells if parse_boolean(cell) is not None]
    return 2 * len(booleans) >= len(cells) or booleans.count("0") > 1 or booleans.count("1") > 1


def parse_boolean_tags(table: Table, columns: Sequence[int]) -> tuple[list[list[str]], list[str]]:
    """Reads tags from boolean columns.

    Args:
        table: The table.
        columns: The indices of the columns whose headers are class names.

    Returns:
        For each row, the headers of the columns that are true; and a note if any cell is -1.

    Raises:
        DatasetError: If one of their cells is not a boolean.
    """
    tags_per_row = [_parse_row(table, line_number, columns) for line_number in table.rows]
    uncertain_counts = collections.Counter(
        table.header[column]
        for column in columns
        for cell in table.get_column(column)
        if is_uncertain(cell)
    )
    return tags_per_row, format_uncertain_note(table, uncertain_counts)


def format_uncertain_note(table: Table, counts: Mapping[str, int]) -> list[str]:
    """Returns one note on the `counts` of cells of -1 by header, or none if there are none."""
    summary = ", ".join(f"{count} under '{header}'" for header, count in counts.items() if count)
    if not summary:
        return []
    return [
        f"In {table.path.name}, -1 is read as absent: {summary}. If it means uncertain, decide"
        " those cells or delete their rows, since a missing tag is a negative label."
    ]


def _parse_row(table: Table, line_number: int, columns: Sequence[int]) -> list[str]:
    tags = []
    for column in columns:
        cell = table.rows[line_number][column]
        is_present = parse_boolean(cell)
        if is_present is None:
            class_headers = [table.header[i] for i in columns if is_boolean_column(table, i)]
            example = ",".join(class_headers) or table.header[column]
            raise DatasetError(
                f"{table.path} line {line_number}: '{cell}' under '{table.header[column]}' is not"
                " 0 or 1.",
                hint=f"Correct it, or name the columns of tags, as in `tag_column={example!r}`.",
            )
        if is_present:
            tags.append(table.header[column])
    return tags
