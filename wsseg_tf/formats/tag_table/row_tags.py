"""Reads each row's tags from a table in any supported layout."""

from collections.abc import Sequence

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.formats.interface import ReadOptions
from wsseg_tf.formats.tag_table.boolean_columns import is_boolean_column, parse_boolean_tags
from wsseg_tf.formats.tag_table.columns import TagColumns, list_data_columns
from wsseg_tf.formats.tag_table.presence import find_absent_rows, has_pixels, is_presence_column
from wsseg_tf.formats.tag_table.table import Table
from wsseg_tf.formats.tag_table.text_columns import parse_text_tags

_UNNAMED_CLASS = "foreground"
# Tagging from top to bottom leaves a run of blank rows at the end.
_MIN_TRAILING_BLANK_COUNT = 30
_MIN_TRAILING_BLANK_FRACTION = 0.25


def parse_row_tags(
    table: Table, image_column: int, columns: TagColumns, options: ReadOptions
) -> tuple[list[list[str]], list[str]]:
    """Reads the tags.

    Args:
        table: The table.
        image_column: The index of the column that names the images.
        columns: The columns that hold the tags.
        options: The options that disambiguate the table.

    Returns:
        Each row's tags, and notes on what was assumed or not used.

    Raises:
        DatasetError: If a row is invalid, or the table is ambiguous.
        ParameterError: If `options.tag_separator` is unknown.
    """
    used_columns = [*columns.text, *columns.boolean, *columns.run_length]
    if len(table.header) - 1 not in columns.text:  # Only tag lists may overflow the last column.
        _check_row_lengths(table)
    if columns.boolean:
        tags_per_row, notes = parse_boolean_tags(table, columns.boolean)
    elif columns.run_length:
        cells = table.get_column(columns.run_length[0])
        tags_per_row = [[_UNNAMED_CLASS] if has_pixels(cell) else [] for cell in cells]
        notes = [f"{table.path.name} names no class, so its masks are tagged '{_UNNAMED_CLASS}'."]
    else:
        tags_per_row, notes = parse_text_tags(table, image_column, columns.text, options)
        presence_columns = _select_presence_columns(table, image_column, columns.text)
        absent_rows, presence_notes = find_absent_rows(
            table, presence_columns, options.min_confidence
        )
        tags_per_row = [
            [] if line_number in absent_rows else tags
            for line_number, tags in zip(table.rows, tags_per_row, strict=True)
        ]
        notes += presence_notes
        used_columns += presence_columns

    if not columns.run_length:
        notes += _format_blank_row_note(table, [*columns.text, *columns.boolean])
    if options.tag_column is None:
        notes += _format_column_notes(table, image_column, columns, used_columns)
    return tags_per_row, notes


def _select_presence_columns(
    table: Table, image_column: int, text_columns: Sequence[int]
) -> list[int]:
    others = [i for i in range(len(table.header)) if i not in (image_column, *text_columns)]
    if columns := [column for column in others if is_presence_column(table, column)]:
        return columns
    # If every image has a row for every tag, a boolean under any header says which are present.
    images = table.get_column(image_column)
    tags = table.get_column(text_columns[0])
    pair_count = len(set(zip(images, tags, strict=True)))
    if min(len(set(images)), len(set(tags))) < 2 or pair_count < len(set(images)) * len(set(tags)):
        return []
    booleans = [
        column
        for column in list_data_columns(table, image_column)
        if column in others and is_boolean_column(table, column)
    ]
    return booleans if len(booleans) == 1 else []


def _check_row_lengths(table: Table) -> None:
    for line_number, row in table.rows.items():
        if any(row[len(table.header) :]):
            raise DatasetError(
                f"{table.path} line {line_number} has more cells than the header.",
                hint="Put quotes around a cell that holds the delimiter.",
            )


def _format_blank_row_note(table: Table, columns: Sequence[int]) -> list[str]:
    is_blank = [not any(row[column] for column in columns) for row in table.rows.values()]
    trailing_count = [*reversed(is_blank), False].index(False)
    if 2 * sum(is_blank) >= len(is_blank) > 2:
        subject = f"{sum(is_blank)} of the {len(is_blank)} rows"
    elif trailing_count >= max(
        _MIN_TRAILING_BLANK_COUNT, _MIN_TRAILING_BLANK_FRACTION * len(is_blank)
    ):
        subject = f"The last {trailing_count} of the {len(is_blank)} rows"
    else:
        return []
    return [
        f"{subject} of {table.path.name} have no tags, and are negatives for every class. Delete"
        " the rows that are not tagged yet, and write 'background' (or 0 under each class) in the"
        " others."
    ]


def _format_column_notes(
    table: Table, image_column: int, columns: TagColumns, used_columns: Sequence[int]
) -> list[str]:
    unused_columns = [i for i in list_data_columns(table, image_column) if i not in used_columns]
    notes = []
    if not table.has_header_row:
        notes.append(
            f"{table.path.name} has no header row. Its tags are read from"
            f" {table.format_headers(columns.text)}."
        )
    elif unused_columns:
        names = ", ".join(table.header[column] for column in unused_columns)
        note = f"These columns of {table.path.name} are not used: {names}."
        if columns.is_by_elimination:
            note += f" The tags are read from {table.format_headers(columns.text)}."
        if columns.is_by_elimination or any(is_boolean_column(table, i) for i in unused_columns):
            note += " --tag_column selects the columns of tags."
        notes.append(note)
    return notes
