"""Columns that say whether the tag in the same row is present: flags, confidences, run lengths."""

import re
from collections.abc import Sequence

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.formats.errors import AmbiguousDatasetError
from wsseg_tf.formats.tag_table.boolean_columns import (
    format_uncertain_note,
    is_boolean_column,
    is_probably_boolean_column,
    is_uncertain,
    parse_boolean,
    parse_number,
)
from wsseg_tf.formats.tag_table.headers import match_header
from wsseg_tf.formats.tag_table.table import Table

_RUN_LENGTH_HEADER = r"encodedpixels|(mask)?rle(mask)?|runlengths?(encoding)?"
# These name a run length only if the cells look like one.
_MASK_HEADER = r".*(segmentation|mask|pixels|encod|annotation|rle).*"
_RUN_LENGTH = re.compile(r"\[?\d+(,? +\d+)+\]?")
_FLAG_HEADER = r"(is)?(present|presence)"
# These name a flag only if every cell is a boolean.
_WEAK_FLAG_HEADER = r"value|exists|(is)?visible|answer|found|detected|(is)?positive"
_CONFIDENCE_HEADER = r"(label|tag|class)?(confidence|conf|certainty|probability|prob)(score)?"
_COUNT_HEADER = r"count|(n|num)?(instances|objects)"
_MIN_CERTAIN_CONFIDENCE = 0.5


def is_run_length_column(table: Table, column: int) -> bool:
    """Returns whether `column` holds run-length encoded masks."""
    if match_header(_RUN_LENGTH_HEADER, table.header[column]):
        return True
    if not match_header(_MASK_HEADER, table.header[column]):
        return False
    cells = [cell for cell in table.get_column(column) if has_pixels(cell)]
    return bool(cells) and all(_RUN_LENGTH.fullmatch(cell) for cell in cells)


def has_pixels(run_length: str) -> bool:
    """Returns False for the spellings of an empty mask: blank, `-1`, `NaN`, `[]` and so on."""
    return re.search(r"\d\D+\d", run_length) is not None and parse_number(run_length) is None


def is_presence_column(table: Table, column: int) -> bool:
    """Returns whether `column` qualifies the tag in each row."""
    header = table.header[column]
    if is_run_length_column(table, column):
        return True
    if match_header(_FLAG_HEADER, header):
        return is_probably_boolean_column(table, column)
    if match_header(_WEAK_FLAG_HEADER, header):
        return is_boolean_column(table, column)
    if not match_header(f"{_CONFIDENCE_HEADER}|{_COUNT_HEADER}|score", header):
        return False
    values = [_parse_confidence(cell) for cell in table.get_column(column) if cell]
    numbers = [value for value in values if value is not None]
    if match_header("score", header) and max(numbers, default=0) > 1:
        return False  # A rating.
    return 2 * len(numbers) > len(values)


def find_absent_rows(
    table: Table, columns: Sequence[int], min_confidence: float | None
) -> tuple[set[int], list[str]]:
    """Finds the rows that state the absence of their tag, as Open Images and Kaggle tables do.

    Args:
        table: The table.
        columns: Columns for which `is_presence_column` is True.
        min_confidence: The lowest confidence of a tag that is present, in the column's unit.

    Returns:
        The line numbers of those rows, and a note if any cell is -1.

    Raises:
        AmbiguousDatasetError: If `min_confidence` is None, and a confidence is low but not 0.
        DatasetError: If a cell is invalid.
    """
    line_numbers: set[int] = set()
    uncertain_counts = {}
    for column in columns:
        cells = dict(zip(table.rows, table.get_column(column), strict=True))
        if is_run_length_column(table, column):
            line_numbers.update(number for number, cell in cells.items() if not has_pixels(cell))
            continue
        values = {number: _parse_cell(table, number, column) for number in cells if cells[number]}
        threshold = 0.0
        if not match_header(_COUNT_HEADER, table.header[column]):
            threshold = _select_threshold(table, column, list(values.values()), min_confidence)
        line_numbers.update(
            number for number, value in values.items() if value <= 0 or value < threshold
        )
        uncertain_counts[table.header[column]] = sum(map(is_uncertain, cells.values()))
    return line_numbers, format_uncertain_note(table, uncertain_counts)


def _parse_confidence(cell: str) -> float | None:
    if (number := parse_number(cell.removesuffix("%"))) is not None:
        return number / 100 if cell.endswith("%") else number
    is_present = parse_boolean(cell)
    return None if is_present is None else float(is_present)


def _parse_cell(table: Table, line_number: int, column: int) -> float:
    cell = table.rows[line_number][column]
    value = _parse_confidence(cell)
    if value is None:
        raise DatasetError(
            f"{table.path} line {line_number}: '{cell}' under '{table.header[column]}' is neither"
            " a number nor a boolean."
        )
    return value


def _select_threshold(
    table: Table, column: int, values: Sequence[float], min_confidence: float | None
) -> float:
    if min_confidence is not None:
        return min_confidence
    positive_values = [value for value in values if value > 0]
    is_percentage = 2 * sum(value > 1 for value in positive_values) > len(positive_values)
    scale = 100 if is_percentage else 1
    threshold = _MIN_CERTAIN_CONFIDENCE * scale
    low_values = [value for value in positive_values if value < threshold]
    if low_values:
        raise AmbiguousDatasetError(
            f"In {table.path}, {len(low_values)} of the rows have a '{table.header[column]}'"
            f" between 0 and {threshold:g}, such as {low_values[0]:g}.",
            hint="Pass the lowest value at which a tag is present, as in"
            f" `min_confidence={min(threshold, max(values)):g}`.",
        )
    return threshold
