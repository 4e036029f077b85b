"""Reads a dataset from a table of images and their tags."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.discovery import find_ground_truth, format_unused_note, make_image_file
from wsseg_tf.datasets.image_finder import ImageFinder
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.formats.class_directories import list_class_directories
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.tag_table.columns import select_tag_columns
from wsseg_tf.formats.tag_table.delimited_text import read_delimited_text
from wsseg_tf.formats.tag_table.image_column import ImageColumnLocator, split_joined_labels
from wsseg_tf.formats.tag_table.json_lines import JSON_LINES_SUFFIXES, read_json_lines
from wsseg_tf.formats.tag_table.row_tags import parse_row_tags
from wsseg_tf.formats.tag_table.table import Table
from wsseg_tf.formats.tag_table.workbook import WORKBOOK_SUFFIXES, list_sheets, read_workbook

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *JSON_LINES_SUFFIXES, *WORKBOOK_SUFFIXES)


def find_tables(directory: Path) -> list[Path]:
    """Returns the files in `directory` that may be its tag table, judged by their names."""
    # Text files are often unrelated, so they count only under the conventional name.
    paths = [
        path
        for path in sorted(directory.glob("[!.~]*"))
        if path.suffix.lower() in _TABLE_SUFFIXES
        and (path.suffix.lower() != ".txt" or is_default_table(path))
        and not path.is_dir()
    ]
    # A text file beside a workbook of the same name is its export.
    text_paths = [path for path in paths if not _is_workbook(path)]
    text_stems = {path.stem for path in text_paths}
    paths = [path for path in paths if path in text_paths or path.stem not in text_stems]
    return list(filter(is_default_table, text_paths or paths)) or paths


def is_default_table(path: Path) -> bool:
    """Returns whether `path` has the name `tags`, which selects it among other files."""
    return path.stem.lower() == "tags"


def read_tag_table(path: Path, options: ReadOptions) -> RawDataset:
    """Reads a tag table. An image with several rows has the tags of all of them.

    Args:
        path: The table, or a directory in which exactly one table holds tags.
        options: `image_root` defaults to the table's directory, and `split` selects a worksheet.

    Returns:
        The images that have a row, and any ground-truth masks beside the table.

    Raises:
        NoTagsError: If no column names images, or all others are metadata.
        DatasetError: If the table is invalid or ambiguous.
        ParameterError: If an option does not fit the table.
        StorageError: If the table exceeds its size limit, or is not text.
    """
    directory = path if path.is_dir() else path.parent
    finder = ImageFinder(options.image_root or directory, directory)
    if not path.is_dir():
        return _read_file(path, finder, options, is_requested=True)

    paths = find_tables(path)
    datasets = []
    errors: dict[str, UserError] = {}
    for table_path in paths:
        try:
            datasets.append(_read_file(table_path, finder, options, is_default_table(table_path)))
        except UserError as error:
            errors[table_path.name] = error
    unrelated = [name for name, error in errors.items() if isinstance(error, NoTagsError)]
    names = [table_path.name for table_path in paths if table_path.name not in unrelated]
    if len(names) > 1:
        raise AmbiguousDatasetError(
            f"{path} holds several files of tags ({', '.join(names)}).", hint="Name one in `data`."
        )
    if not datasets:
        raise errors[(names or unrelated)[0]]
    return datasets[0]


def _read_file(
    path: Path, finder: ImageFinder, options: ReadOptions, is_requested: bool
) -> RawDataset:
    """`is_requested` is False if the table merely lies in the dataset's directory."""
    locator = ImageColumnLocator(finder, options.image_column)
    table = _read_table(path, locator, options.split)
    image_column = locator.select_image_column(table)
    table = split_joined_labels(table, image_column)
    if not is_requested and not any(map(finder.has_match, table.get_column(image_column))):
        raise NoTagsError(
            f"No cell of {path} under '{table.header[image_column]}' names an image.",
            hint="If the images are elsewhere, name their directory in `image_root`.",
        )
    uncertain_columns: Sequence[int] = ()
    try:
        columns = select_tag_columns(table, image_column, options.tag_column)
        tags_per_row, notes = parse_row_tags(table, image_column, columns, options)
        may_be_metadata = len(columns.boolean) == 1 or path.stem.lower() == "metadata"
        if not is_requested and options.tag_column is None:
            if columns.is_by_elimination:
                uncertain_columns = columns.text
            elif may_be_metadata:
                uncertain_columns = columns.boolean
    except DatasetError as error:
        if options.needs_tags or (isinstance(error, NoTagsError) and not is_requested):
            raise
        tags_per_row = [[] for _ in table.rows]
        notes = []

    images, errors, unused_count = _find_images(table, image_column, tags_per_row, finder)
    if uncertain_columns and options.needs_tags:
        _check_against_directories(table, uncertain_columns, images)
    unused_note = format_unused_note(unused_count, "have no row in the table")
    all_notes = (*table.notes, *finder.notes, *unused_note, *(notes if options.needs_tags else ()))
    return RawDataset(images, find_ground_truth(path.parent, images), errors, all_notes)


def _read_table(path: Path, locator: ImageColumnLocator, sheet_name: str | None) -> Table:
    if _is_workbook(path):
        return read_workbook(path, locator, sheet_name)
    if path.suffix.lower() in JSON_LINES_SUFFIXES:
        return read_json_lines(path)
    return read_delimited_text(path, locator)


def _find_images(
    table: Table, image_column: int, tags_per_row: Sequence[Sequence[str]], finder: ImageFinder
) -> tuple[tuple[ImageFile, ...], tuple[str, ...], int]:
    """Returns the images, one error per row without one, and the number of images without a row."""
    names: dict[str, str] = {}
    tags: dict[str, list[str]] = {}
    errors = []
    for (line_number, row), row_tags in zip(table.rows.items(), tags_per_row, strict=True):
        try:
            name, image_path = finder.find_image(row[image_column])
        except UserError as error:
            errors.append(f"{table.path.name} line {line_number}: {error}")
            continue
        file = os.path.abspath(image_path)
        names.setdefault(file, name)
        tags.setdefault(file, []).extend(row_tags)
    images = tuple(make_image_file(name, Path(file), tags[file]) for file, name in names.items())
    all_files = {os.path.abspath(finder.root / name) for name in finder.image_names}
    return images, tuple(errors), len(all_files - names.keys())


def _check_against_directories(
    table: Table, columns: Sequence[int], images: Sequence[ImageFile]
) -> None:
    """A column under an unknown header may describe the images of class directories."""
    directories = list_class_directories(table.path.parent)
    tags = {normalize_name(tag) for image in images for tag in image.tags}
    if len(directories) > 1 and not tags.issuperset(map(normalize_name, directories)):
        headers = ",".join(table.header[column] for column in columns)
        raise AmbiguousDatasetError(
            f"The tags may be under {table.format_headers(columns)} in {table.path}.",
            hint=f"Pass `tag_column={headers!r}` if they are.",
        )


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _detect_table(path: Path) -> bool:
    return bool(find_tables(path)) if path.is_dir() else path.suffix.lower() in _TABLE_SUFFIXES


def _list_worksheets(path: Path) -> list[str]:
    paths = find_tables(path) if path.is_dir() else [path]
    if len(paths) == 1 and _is_workbook(paths[0]):
        with contextlib.suppress(UserError):  # Reading reports it.
            names = list_sheets(paths[0])
            return names if len(names) > 1 else []
    return []


FORMAT = DatasetFormat("a tag table", _detect_table, read_tag_table, _list_worksheets)
