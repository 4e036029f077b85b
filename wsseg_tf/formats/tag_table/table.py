"""A header and rows of text, whichever kind of file they come from."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, ParameterError, suggest_match
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.tag_table.headers import simplify_header

MAX_COLUMN_COUNT = 1000

# The number of the line on which a row starts, counted from 1, and its stripped cells.
NumberedRow = tuple[int, list[str]]


@dataclasses.dataclass(frozen=True)
class Table:
    """A parsed table, with every cell stripped.

    Attributes:
        path: The file, for error messages.
        header: The column names. Without a header row they are `column 1`, `column 2` and so on.
        rows: The non-blank rows by line number. Each is at least as long as `header`.
        has_header_row: Whether `header` comes from the file.
        notes: Warnings about how the file was decoded.
    """

    path: Path
    header: list[str]
    rows: dict[int, list[str]]
    has_header_row: bool = True
    notes: tuple[str, ...] = ()

    def get_column(self, column: int) -> list[str]:
        """Returns the cell at the index `column` of each row."""
        return [row[column] for row in self.rows.values()]

    def find_column(self, name: str, parameter: str) -> int:
        """Returns the index of the column `name`, in any case if no header equals it.

        Raises:
            ParameterError: If there is none. Its hint names `parameter`.
        """
        for normalize in (str, normalize_name, simplify_header):
            headers = list(map(normalize, self.header))
            if normalize(name) and normalize(name) in headers:
                return headers.index(normalize(name))
        suggestion = suggest_match(name, filter(None, self.header))
        raise ParameterError(
            f"{self.path} has no column '{name}'. {suggestion}", hint=f"Correct `{parameter}`."
        )

    def format_headers(self, columns: Sequence[int]) -> str:
        """Returns the quoted headers of `columns`, for a message."""
        return ", ".join(f"'{self.header[column]}'" for column in columns)


def build_table(path: Path, rows: Sequence[NumberedRow], has_header_row: bool = True) -> Table:
    """Builds a table without blank rows and repetitions of the header.

    Args:
        path: The file.
        rows: At least one row.
        has_header_row: Whether the first of them is the header.

    Raises:
        DatasetError: If there is no row below the header, or there are too many columns.
    """
    if has_header_row:
        (_, header), *rows = rows
        while header and not header[-1]:
            header = header[:-1]
    else:
        column_count = max(len(row) for _, row in rows)
        header = [f"column {index + 1}" for index in range(column_count)]
    if len(header) > MAX_COLUMN_COUNT:
        raise DatasetError(f"The table {path} has more than {MAX_COLUMN_COUNT} columns.")
    body = {}
    for line_number, row in rows:
        repeats_header = row[: len(header)] == header
        if any(row) and not repeats_header:
            body[line_number] = row + [""] * (len(header) - len(row))
    if not body:
        raise DatasetError(f"The table {path} is empty: it has a header but no rows.")
    return Table(path, header, body, has_header_row)
