"""Tables whose cells hold tag names: a list of tags per row, or one tag per row."""

import collections
import re
from collections.abc import Sequence

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.background_tags import is_certain_background
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.interface import ReadOptions
from wsseg_tf.formats.tag_table.boolean_columns import format_uncertain_note, is_uncertain
from wsseg_tf.formats.tag_table.headers import is_singular_header, match_header
from wsseg_tf.formats.tag_table.list_cells import parse_list_cell
from wsseg_tf.formats.tag_table.separators import (
    TagCells,
    TagsPerCell,
    build_separator_pattern,
    infer_separator_pattern,
)
from wsseg_tf.formats.tag_table.table import Table

# How R, pandas, databases and people write an empty cell.
_NULL_VALUES = frozenset(
    [*"NA N/A n/a #N/A <NA> NaN nan NULL null None none - --".split(), "\u2013", "\u2014"]
)
# Tables of boxes and Label Studio's exports never separate tags with spaces.
_ONE_TAG_PER_CELL_HEADER = r"xmin|x1|bbox.*|annotationid"
# Pandas saves a column of integers as floats if one of its cells is empty.
_INTEGRAL_FLOAT = re.compile(r"(-?\d+)\.0+")


def parse_text_tags(
    table: Table, image_column: int, columns: Sequence[int], options: ReadOptions
) -> tuple[list[list[str]], list[str]]:
    """Reads tags from columns of tag names.

    Args:
        table: The table.
        image_column: The index of the column that names the images.
        columns: The indices of the columns that hold tags.
        options: Its `tag_separator` is inferred if it is None.

    Returns:
        Each row's tags, and a note if any is -1.

    Raises:
        ParameterError: If the separator is unknown.
        AmbiguousDatasetError: If it cannot be inferred.
        DatasetError: If the cells are multi-hot vectors, or objects without tags.
    """
    null_values = _NULL_VALUES.difference(options.class_tags)
    cells_per_row = [
        [cell for cell in _select_tag_cells(table, row, columns) if cell not in null_values]
        for row in table.rows.values()
    ]
    tags_by_cell = _split_cells(table, image_column, columns, cells_per_row, options)
    tags_per_row = [
        [tag for cell in cells for tag in tags_by_cell[cell]] for cells in cells_per_row
    ]
    _check_not_multi_hot(table, columns[0], tags_per_row)

    uncertain_count = sum(is_uncertain(tag) for tags in tags_per_row for tag in tags)
    notes = format_uncertain_note(table, {table.header[columns[0]]: uncertain_count})
    return [[tag for tag in tags if not is_uncertain(tag)] for tags in tags_per_row], notes


def _select_tag_cells(table: Table, row: Sequence[str], columns: Sequence[int]) -> list[str]:
    # Tags with commas and no quotes overflow past the last column.
    overflow = row[len(table.header) :] if len(table.header) - 1 in columns else []
    cells = [cell for cell in (*(row[column] for column in columns), *overflow) if cell]
    if any(overflow) and cells[0].startswith("["):
        return [", ".join(cells)]
    return cells


def _split_cells(
    table: Table,
    image_column: int,
    columns: Sequence[int],
    cells_per_row: Sequence[Sequence[str]],
    options: ReadOptions,
) -> dict[str, list[str]]:
    """Returns the tags of each distinct cell."""
    whole_names = set(map(normalize_name, (*options.background_tags, *options.class_tags)))
    listed_tags = {}
    plain_texts = {}
    tags_by_cell = {}
    for cell in dict.fromkeys(cell for cells in cells_per_row for cell in cells):
        if (tags := parse_list_cell(cell)) is not None:
            listed_tags[cell] = tags
        elif cell.lstrip("[ ").startswith(('{"', "{'")):
            raise DatasetError(
                f"In {table.path}, a cell under '{table.header[columns[0]]}' is not a list of tags:"
                f" {cell[:80]}",
                hint="Name the column of tags in `tag_column`.",
            )
        elif normalize_name(cell) in whole_names or is_certain_background(cell):
            tags_by_cell[cell] = [cell]
        else:
            plain_texts[cell] = _strip_delimiters(cell, ("[]", "{}"))

    if options.tag_separator is None:
        cells = [cell for cells in cells_per_row for cell in cells]
        evidence = TagCells(
            location=f"{table.path} under '{table.header[columns[0]]}'",
            plain=[plain_texts[cell] for cell in cells if cell in plain_texts],
            lists=[
                *(listed_tags[cell] for cell in cells if listed_tags.get(cell)),
                *(cells for cells in cells_per_row if len(cells) > 1),
            ],
            tags_per_cell=_infer_tags_per_cell(table, image_column, columns),
        )
        pattern = infer_separator_pattern(evidence)
    else:
        pattern = build_separator_pattern(options.tag_separator)
    for cell, text in plain_texts.items():
        tags = re.split(pattern, text)
        tags_by_cell[cell] = [_strip_delimiters(tag.strip(), ('""', "''")) for tag in tags]
    return {
        cell: [_format_integer(tag) for tag in tags if tag]
        for cell, tags in (tags_by_cell | listed_tags).items()
    }


def _strip_delimiters(text: str, pairs: Sequence[str]) -> str:
    if len(text) > 1 and text[0] + text[-1] in pairs:
        return text[1:-1].strip()
    return text


def _format_integer(tag: str) -> str:
    match = _INTEGRAL_FLOAT.fullmatch(tag)
    return match[1] if match else tag


def _infer_tags_per_cell(table: Table, image_column: int, columns: Sequence[int]) -> TagsPerCell:
    if len(columns) > 1 or any(match_header(_ONE_TAG_PER_CELL_HEADER, h) for h in table.header):
        return TagsPerCell.ONE
    if not is_singular_header(table.header[columns[0]]):
        return TagsPerCell.SEVERAL
    cells_by_image = collections.defaultdict(set)
    for row in table.rows.values():
        cells_by_image[row[image_column]].add(normalize_name(row[columns[0]]))
    has_row_per_tag = any(len(cells) > 1 for cells in cells_by_image.values())
    return TagsPerCell.ONE if has_row_per_tag else TagsPerCell.PROBABLY_ONE


def _check_not_multi_hot(table: Table, column: int, tags_per_row: Sequence[Sequence[str]]) -> None:
    vectors = {tuple(tags) for tags in tags_per_row if tags}
    values = {tag.lower() for vector in vectors for tag in vector}
    lengths = set(map(len, vectors))
    is_binary = values <= {"0", "1", "-1", "true", "false"}
    if is_binary and len(lengths) == 1 and min(lengths) > 1:
        raise DatasetError(
            f"In {table.path}, the cells under '{table.header[column]}' are multi-hot vectors, such"
            f" as [{', '.join(max(vectors))}], which do not name their classes.",
            hint="List the class names in each cell, or give each class a column with its name.",
        )
