"""Finds the column whose cells name image files, and the header row above it."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from wsseg_tf.datasets.image_finder import ImageFinder
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.tag_table.headers import (
    match_header,
    rank_image_header,
    rank_tag_header,
    simplify_header,
)
from wsseg_tf.formats.tag_table.table import MAX_COLUMN_COUNT, Table

# The header is searched for in this many rows, and the image column is inferred from as many.
SAMPLE_ROW_COUNT = 200
_MAX_HEADER_ROW_COUNT = 100
_MAX_PATH_LENGTH = 4096
# One file that exists outweighs a whole column of names that merely have an image's extension.
_EXISTING_FILE_SCORE = SAMPLE_ROW_COUNT + 1
_IMAGE_NAME = r".+\.(?i:jpe?g|png|bmp|tiff?|webp|gif|avif|hei[cf]|jp2|p[pg]m|dcm)"
# Kaggle's run-length tables join the image and the class, as in `a.jpg_Fish`.
_IMAGE_AND_LABEL = re.compile(rf"(?P<image>{_IMAGE_NAME})_(?P<label>[^./\\]+)")
_MASK_HEADER = r".*(mask|segmentation|groundtruth|thumb|thumbnail|overlay|label)s?(file|path|name)*"


class TableStart(NamedTuple):
    """Where a table starts among the rows of a file.

    Attributes:
        score: Compares the ways of parsing one file. The highest is the most plausible.
        row_index: The index of the header row, or of the first row of data if there is none.
        has_header_row: Which of those it is.
    """

    score: tuple[int, ...]
    row_index: int
    has_header_row: bool


class ImageColumnLocator:
    """Recognizes the cells that name images."""

    def __init__(self, finder: ImageFinder, requested_header: str | None) -> None:
        """Resolves cells with `finder`. `requested_header` is the user's `image_column`."""
        self._finder = finder
        self._requested_header = requested_header
        self._scores: dict[str, int] = {}

    def find_table_start(self, rows: Sequence[Sequence[str]]) -> TableStart | None:
        """Skips the title rows of a file.

        Args:
            rows: The file's first `SAMPLE_ROW_COUNT` rows.

        Returns:
            None if no column names images, by its cells or by its header.
        """
        columns = itertools.zip_longest(*(row[:MAX_COLUMN_COUNT] for row in rows), fillvalue="")
        scores = [self._score_column(cells) for cells in columns]
        if not any(scores):
            for index, row in enumerate(rows[:_MAX_HEADER_ROW_COUNT]):
                if _count_filled(row) > 1 and any(map(self._is_image_header, row)):
                    return TableStart((0, 1, 0), index, has_header_row=True)
            return None

        column = scores.index(max(scores))
        image_cells = [row[column] if column < len(row) else "" for row in rows]
        first_index = next(i for i, cell in enumerate(image_cells) if self._score_cell(cell))
        file_score, suffix_score = divmod(max(scores), _EXISTING_FILE_SCORE)
        header_index = self._find_header_row(rows[:first_index], column)
        if header_index is not None and header_index >= _MAX_HEADER_ROW_COUNT:
            return None
        if header_index is not None:
            return TableStart((file_score, 1, suffix_score), header_index, has_header_row=True)
        if any(_count_filled(row) > 1 for row in rows[first_index:]):
            # Rows above the first image that was found may name images that are missing.
            while first_index and _count_filled(rows[first_index - 1]) > 1:
                first_index -= 1
            return TableStart((file_score, 0, suffix_score), first_index, has_header_row=False)
        return None

    def select_image_column(self, table: Table) -> int:
        """Returns the index of the column that names the images.

        Raises:
            ParameterError: If the requested header does not exist.
            AmbiguousDatasetError: If several columns name different files.
            NoTagsError: If none does.
        """
        if self._requested_header is not None:
            return table.find_column(self._requested_header, "image_column")
        rows = list(itertools.islice(table.rows.values(), SAMPLE_ROW_COUNT))
        scores = [self._score_column([row[i] for row in rows]) for i in range(len(table.header))]
        ranks = [rank_image_header(header) for header in table.header]
        if not any(scores):
            if not any(ranks):
                raise NoTagsError(f"No column of {table.path} names images.")
            return ranks.index(max(ranks))

        columns = [column for column, score in enumerate(scores) if 2 * score > max(scores)]
        # A column of file names outranks a better header, even if its files are missing.
        named_columns = [i for i in range(len(ranks)) if ranks[i] > 1 and _has_suffixes(rows, i)]
        columns = sorted({*columns, *named_columns})
        columns = [i for i in columns if _has_suffixes(rows, i)] or columns
        columns = [i for i in columns if not match_header(_MASK_HEADER, table.header[i])] or columns
        best_rank = max(ranks[column] for column in columns)
        columns = [column for column in columns if ranks[column] == best_rank]
        if len({tuple(_get_stem(row[column]) for row in rows) for column in columns}) > 1:
            raise AmbiguousDatasetError(
                f"Several columns of {table.path} name images: {table.format_headers(columns)}.",
                hint=f"Select one, as in `image_column={table.header[columns[0]]!r}`.",
            )
        return columns[0]

    def _find_header_row(self, rows: Sequence[Sequence[str]], column: int) -> int | None:
        """`rows` precede the first image. Of equally plausible ones, the last is the header."""
        indices_by_rank = collections.defaultdict(list)
        for index, row in enumerate(rows):
            if column >= len(row) or _count_filled(row) - bool(row[column]) < 1:
                continue
            if self._is_image_header(row[column]):
                indices_by_rank[2].append(index)
            elif any(self._is_image_header(cell) or rank_tag_header(cell) for cell in row):
                indices_by_rank[1].append(index)
            elif not re.search(r"\d{2}|^\d", row[column]):
                indices_by_rank[0].append(index)
        return indices_by_rank[max(indices_by_rank)][-1] if indices_by_rank else None

    def _is_image_header(self, cell: str) -> bool:
        if self._requested_header is None:
            return rank_image_header(cell) > 0
        is_requested = simplify_header(cell) == simplify_header(self._requested_header)
        return is_requested or rank_image_header(cell) > 0

    def _score_column(self, cells: Sequence[str]) -> int:
        """Counts distinct cells, since a column of 0 and 1 also names `0.png` and `1.png`."""
        return sum(map(self._score_cell, set(cells)))

    def _score_cell(self, cell: str) -> int:
        """Ranks an existing file's full name above its stem, and that above a missing file."""
        if not cell or len(cell) > _MAX_PATH_LENGTH:
            return 0
        if cell not in self._scores:
            match = _IMAGE_AND_LABEL.fullmatch(cell)
            name = match["image"] if match else cell
            exists = self._finder.has_match(name) and not self._is_image_header(name)
            has_suffix = re.fullmatch(_IMAGE_NAME, name) is not None
            if exists:
                self._scores[cell] = _EXISTING_FILE_SCORE * (3 if has_suffix else 2)
            else:
                self._scores[cell] = int(has_suffix)
        return self._scores[cell]


def split_joined_labels(table: Table, image_column: int) -> Table:
    """Moves the class of each cell like `a.jpg_Fish` into a new column, if all cells have one."""
    rows = {}
    for line_number, row in table.rows.items():
        match = _IMAGE_AND_LABEL.fullmatch(row[image_column][:_MAX_PATH_LENGTH])
        if match is None:
            return table
        cells = [match["image"], match["label"]]
        rows[line_number] = [*row[:image_column], *cells, *row[image_column + 1 :]]
    header = [*table.header[: image_column + 1], "label", *table.header[image_column + 1 :]]
    return dataclasses.replace(table, header=header, rows=rows)


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _has_suffixes(rows: Sequence[Sequence[str]], column: int) -> bool:
    names = [row[column] for row in rows if re.match(_IMAGE_NAME, row[column][:_MAX_PATH_LENGTH])]
    return 2 * len(names) > len(rows)


def _get_stem(cell: str) -> str:
    return cell.replace("\\", "/").rpartition("/")[2].partition(".")[0]
