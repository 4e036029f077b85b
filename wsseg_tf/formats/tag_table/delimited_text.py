"""CSV, TSV and other delimited text."""

import csv
import dataclasses
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import TABLE_LIMIT
from wsseg_tf.core.text import read_spreadsheet_text
from wsseg_tf.formats.errors import NoTagsError
from wsseg_tf.formats.tag_table.image_column import SAMPLE_ROW_COUNT, ImageColumnLocator
from wsseg_tf.formats.tag_table.table import NumberedRow, Table, build_table

# In order of precedence.
_DELIMITERS = ",;\t| "


def read_delimited_text(path: Path, locator: ImageColumnLocator) -> Table:
    """Reads a text table with the delimiter under which the most cells name images.

    Args:
        path: A file delimited by commas, semicolons, tabs, bars or spaces. A title may precede the
            header.
        locator: Recognizes the image column.

    Returns:
        The table, with at least one row.

    Raises:
        NoTagsError: If no column names images.
        DatasetError: If it has no rows, too many columns, or an unclosed quote.
        StorageError: If it exceeds its size limit, or is not text.
    """
    text, is_unicode = read_spreadsheet_text(path, TABLE_LIMIT)
    if not text.strip():
        raise DatasetError(f"The table {path} is empty.")
    # A run length exceeds the default of 128 kB. The limit is global, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), TABLE_LIMIT.max_bytes))
    lines = io.StringIO(text, newline="").readlines()
    starts = {}
    for delimiter in _DELIMITERS:
        # Lines are parsed separately, since a title may have an unbalanced quote.
        rows = [_parse_line(path, line, delimiter) for line in lines[:SAMPLE_ROW_COUNT]]
        if start := locator.find_table_start(rows):
            starts[delimiter] = start
    if not starts:
        raise NoTagsError(
            f"{path} has no header row that names its columns, as in 'image,tags', and no column"
            " that names images."
        )
    delimiter = max(starts, key=lambda delimiter: starts[delimiter].score)
    _, row_index, has_header_row = starts[delimiter]
    numbered_rows = _parse_rows(path, lines[row_index:], row_index, delimiter)
    table = build_table(path, numbered_rows, has_header_row)
    if is_unicode:
        return table
    return dataclasses.replace(table, notes=(_format_encoding_note(path, text),))


def _parse_line(path: Path, line: str, delimiter: str) -> list[str]:
    _, cells = next(_iterate_rows(path, [line], 0, delimiter))
    return cells


def _iterate_rows(
    path: Path, lines: Sequence[str], line_offset: int, delimiter: str
) -> Iterator[NumberedRow]:
    """`line_offset` is the number of lines of the file that precede `lines`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = line_offset + 1
    try:
        for row in reader:
            yield line_number, [cell.strip() for cell in row]
            line_number = line_offset + reader.line_num + 1
    except csv.Error as error:
        raise DatasetError(f"{path} line {line_number}: {error}. Is a quote not closed?") from error


def _parse_rows(
    path: Path, lines: Sequence[str], line_offset: int, delimiter: str
) -> list[NumberedRow]:
    # A blank line is appended as a sentinel. An unclosed quote absorbs it with all later rows.
    *rows, (line_number, sentinel) = _iterate_rows(path, [*lines, "\n"], line_offset, delimiter)
    if sentinel:
        raise DatasetError(f"{path} line {line_number} opens a quote that is never closed.")
    return rows


def _format_encoding_note(path: Path, text: str) -> str:
    example = re.findall(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)[0]
    return (
        f"{path.name} is not UTF-8, and is read as Windows-1252, which gives '{example}'. If that"
        " is misspelled, save the table as UTF-8 ('CSV UTF-8' in Excel)."
    )
