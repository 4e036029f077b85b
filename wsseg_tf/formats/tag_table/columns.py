"""Infers which columns of a table hold the tags, and whether as text or as booleans."""

import dataclasses
import re
from collections.abc import Sequence

from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.tag_table import headers
from wsseg_tf.formats.tag_table.boolean_columns import (
    is_boolean_column,
    is_probably_boolean_column,
    parse_number,
)
from wsseg_tf.formats.tag_table.presence import is_presence_column, is_run_length_column
from wsseg_tf.formats.tag_table.table import Table

_CLASS_INDICES = re.compile(r"[-\d\s.,;|\[\]]*")


@dataclasses.dataclass(frozen=True)
class TagColumns:
    """The columns that hold the tags. Exactly one of the first three fields is not empty.

    Attributes:
        text: Columns whose cells are tag names.
        boolean: Columns whose headers are tag names.
        run_length: One column with the masks of a single, unnamed class.
        is_by_elimination: Whether `text` is the only candidate, under an unknown header.
    """

    text: Sequence[int] = ()
    boolean: Sequence[int] = ()
    run_length: Sequence[int] = ()
    is_by_elimination: bool = False


def list_data_columns(table: Table, image_column: int) -> list[int]:
    """Returns the columns that are named, are not empty, and are not the image or a row index."""
    return [
        column
        for column, header in enumerate(table.header)
        if header
        and column != image_column
        and not headers.is_row_index_header(header)
        and any(table.get_column(column))
    ]


def select_tag_columns(table: Table, image_column: int, requested: str | None) -> TagColumns:
    """Selects the columns that hold the tags.

    Args:
        table: The table.
        image_column: The index of the column that names the images.
        requested: A header, or several that are separated by commas. None infers them.

    Raises:
        ParameterError: If a requested column does not exist.
        AmbiguousDatasetError: If several selections are plausible.
        NoTagsError: If every column is metadata.
    """
    if requested is not None:
        return _select_requested_columns(table, requested)
    data_columns = list_data_columns(table, image_column)
    if not table.has_header_row:
        return _select_unnamed_columns(table, image_column, data_columns)

    candidates = [column for column in data_columns if _may_hold_tags(table, column)]
    booleans = [column for column in candidates if is_boolean_column(table, column)]
    if len(candidates) > 1 and candidates == booleans:
        return TagColumns(boolean=booleans)  # Classes may be named `label` or `class1`.
    if text_columns := _select_by_header(table, image_column, candidates, booleans):
        return TagColumns(text=text_columns)

    class_columns = [column for column in candidates if is_probably_boolean_column(table, column)]
    # A single boolean column must not hide tags under an unknown header.
    if len(class_columns) > 1 or (class_columns and class_columns == candidates):
        return TagColumns(boolean=class_columns)
    run_lengths = [column for column in data_columns if is_run_length_column(table, column)]
    candidates = [column for column in candidates if not is_presence_column(table, column)]
    if len(candidates) > 1:
        raise _build_ambiguity_error(table, candidates)
    if candidates and not _has_fractions(table, candidates[0]):
        return TagColumns(text=candidates, is_by_elimination=True)
    if len(run_lengths) == 1:
        return TagColumns(run_length=run_lengths)
    raise NoTagsError(
        f"No column of {table.path} holds tags. It has"
        f" {table.format_headers(range(len(table.header)))}.",
        hint="If one does, name it in `tag_column` (--tag_column).",
    )


def _select_requested_columns(table: Table, requested: str) -> TagColumns:
    is_one_header = normalize_name(requested) in map(normalize_name, table.header)
    names = [requested] if is_one_header else requested.split(",")
    columns = [table.find_column(name.strip(), "tag_column") for name in names]
    if len(columns) == 1:
        is_named = table.has_header_row and headers.rank_tag_header(table.header[columns[0]]) < 2
        is_class = is_named and is_boolean_column(table, columns[0])
    else:
        is_class = all(is_probably_boolean_column(table, column) for column in columns)
    return TagColumns(boolean=columns) if is_class else TagColumns(text=columns)


def _select_unnamed_columns(table: Table, image_column: int, columns: list[int]) -> TagColumns:
    """Without a header, tags are recognizable as the only column or as a list of varying length."""
    columns = [column for column in columns if column > image_column] or columns
    rows = [[row[column] for column in columns] for row in table.rows.values()]
    cell_counts = {sum(map(bool, row)) for row in rows} - {0}
    has_gaps = any(not all(row[: sum(map(bool, row))]) for row in rows)
    is_numeric = {parse_number(cell) is not None for row in rows for cell in row if cell}
    is_list = len(cell_counts) > 1 and not has_gaps and len(is_numeric) == 1
    if len(rows) > 1 and (len(columns) == 1 or is_list):
        return TagColumns(text=columns)
    example = table.header[columns[-1]] if columns else "column 2"
    raise AmbiguousDatasetError(
        f"{table.path} has no header row that names its columns, as in 'image,tags'.",
        hint=f"Add one, or name the column of tags by its number, as in `tag_column={example!r}`.",
    )


def _may_hold_tags(table: Table, column: int) -> bool:
    header = table.header[column]
    if headers.is_split_or_status_header(header) or is_run_length_column(table, column):
        return False
    if headers.match_header("train", header):  # A class of VOC, unless it has a counterpart.
        return not any(headers.match_header("test|val|valid(ation)?", h) for h in table.header)
    return not headers.is_metadata_header(header) or (
        is_boolean_column(table, column) and not headers.match_header(r".+id|sex|gender", header)
    )


def _select_by_header(
    table: Table, image_column: int, candidates: list[int], booleans: list[int]
) -> list[int]:
    """Returns the columns of tag names that their headers identify, if any."""
    ranks = {column: headers.rank_tag_header(header) for column, header in enumerate(table.header)}
    del ranks[image_column]
    # An empty `tags` column is a table that is not filled in yet, unless another column has tags.
    filled_ranks = {column: ranks[column] for column in candidates if ranks[column]}
    ranks = filled_ranks or {column: rank for column, rank in ranks.items() if rank == 3}
    if not ranks or (not filled_ranks and len(booleans) > 1):
        return []
    best_rank = max(ranks.values())
    columns = [column for column, rank in ranks.items() if rank == best_rank]
    if best_rank == 1 and (len(booleans) > 1 or candidates == booleans):
        return []
    class_columns = [column for column in booleans if not is_presence_column(table, column)]
    if best_rank == 2 and len(class_columns) > 1:
        raise _build_ambiguity_error(table, [*columns, *class_columns], class_columns)

    stems = {headers.simplify_header(table.header[i]).rstrip("0123456789") for i in columns}
    if len(columns) > 1 and len(stems) == 1:
        return columns  # `tag1`, `tag2` and so on.
    columns = [_find_name_column(table, column, candidates) for column in columns]
    if len({tuple(table.get_column(column)) for column in columns}) > 1:
        raise _build_ambiguity_error(table, columns)
    return columns[:1]


def _find_name_column(table: Table, column: int, candidates: Sequence[int]) -> int:
    """Returns the column with the names of the class indices in `column`, or else `column`."""
    indices = table.get_column(column)
    if not _contains_class_indices(table, column):
        return column
    for other in candidates:
        names = table.get_column(other)
        pairs = set(zip(indices, names, strict=True))
        is_bijection = len(pairs) == len(set(indices)) == len(set(names))
        # Any two columns without repetitions are a bijection.
        is_significant = 1 < len(pairs) < len(names) or headers.rank_tag_header(table.header[other])
        if is_bijection and is_significant and not _contains_class_indices(table, other):
            return other
    return column


def _contains_class_indices(table: Table, column: int) -> bool:
    return all(_CLASS_INDICES.fullmatch(cell) for cell in table.get_column(column))


def _has_fractions(table: Table, column: int) -> bool:
    cells = [cell for cell in table.get_column(column) if cell]
    return all(parse_number(cell) is not None for cell in cells) and any(
        re.search(r"\.\d*[1-9]", cell) for cell in cells
    )


def _build_ambiguity_error(
    table: Table, columns: Sequence[int], class_columns: Sequence[int] = ()
) -> AmbiguousDatasetError:
    hint = f"Select one, as in `tag_column={table.header[columns[0]]!r}`"
    if class_columns:
        names = ",".join(table.header[column] for column in class_columns)
        hint += f", or one per class with `tag_column={names!r}`"
    return AmbiguousDatasetError(
        f"Several columns of {table.path} may hold the tags: {table.format_headers(columns)}.",
        hint=f"{hint}.",
    )
