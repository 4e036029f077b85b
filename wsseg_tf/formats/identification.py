"""Identifies the layout of a file or a directory, and dispatches to its reader."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, ParameterError, UserError, suggest_match
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats import (
    xmp_keywords,
)
from wsseg_tf.formats.class_directories import list_class_directories, list_image_directories
from wsseg_tf.formats.directory_names import parse_split_directory
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.format_conflicts import (
    filter_formats,
    has_default_table,
    read_annotated_directory,
)
from wsseg_tf.formats.interface import ReadOptions
from wsseg_tf.formats.nested_directories import list_split_directories, select_split_directory
from wsseg_tf.formats.registry import (
    ANNOTATED_FORMATS,
    FALLBACK_FORMATS,
    FORMATS,
    build_no_splits_error,
    detect_annotated_formats,
    read_format,
)
from wsseg_tf.formats.tag_table import reader as tag_table

_COCO_FILE_NAME = re.compile("annotations|instances|coco", re.IGNORECASE)


def read_dataset(path: Path, options: ReadOptions, data_format: str | None = None) -> RawDataset:
    """Identifies the layout of a dataset, and reads it.

    Args:
        path: An existing file or directory. The dataset may be in a split or wrapper directory.
        options: The options that disambiguate the dataset.
        data_format: A key of `FORMATS`, to consider no other.

    Raises:
        AmbiguousDatasetError: If several layouts fit and give different tags.
        DatasetError: If none fits, or the dataset is invalid.
        ParameterError: If an option does not fit the dataset.
    """
    if data_format is not None and data_format not in FORMATS:
        suggestion = suggest_match(data_format, FORMATS)
        raise ParameterError(f"Unknown data format '{data_format}'. {suggestion}")
    keys = detect_annotated_formats(path, data_format)
    if not path.is_dir():
        return read_format(
            keys[0] if keys else _guess_file_format(path, data_format), path, options
        )
    if not keys and data_format is None and (json_path := _find_undetected_json(path)):
        return read_format("coco", json_path, options)
    if not keys or (options.split is not None and _has_only_directory_splits(path, keys)):
        return _read_subdirectories(path, options, data_format)
    try:
        return read_annotated_directory(path, filter_formats(path, keys, options), options)
    except NoTagsError as error:
        if has_default_table(path) or not _has_tagged_subdirectories(path, data_format):
            raise
        dataset = _read_subdirectories(path, options, data_format)
        if len({image.tags for image in dataset.images}) < 2:
            raise  # The only subdirectory holds the images of a defective table, and is no class.
        names = ", ".join(table.name for table in tag_table.find_tables(path))
        return _add_note(dataset, f"The tags are not read from {names}. {error}")


def list_splits(path: Path, data_format: str | None = None) -> list[str]:
    """Returns the values that `split` may take for `path`. Only reading reports errors."""
    with contextlib.suppress(UserError, OSError):
        keys = detect_annotated_formats(path, data_format)
        if not path.is_dir() or (keys and not _has_only_directory_splits(path, keys)):
            return [split for key in keys for split in FORMATS[key].list_splits(path)]
        if splits := list_split_directories(path):
            return splits
        if wrapper := _find_wrapper(path):
            return list_splits(wrapper, data_format)
    return []


def _guess_file_format(path: Path, data_format: str | None) -> str:
    """Selects the reader that can explain what is wrong with a file that no format detects."""
    if data_format in ANNOTATED_FORMATS:
        raise DatasetError(f"{path} is not {FORMATS[str(data_format)].name}.")
    if path.suffix.lower() == ".json" and data_format is None:
        return "coco"
    raise DatasetError(
        f"{path} is not a tag table or an annotation file in a known format.",
        hint="Name a CSV file, a workbook or the dataset's directory in `data`.",
    )


def _find_undetected_json(directory: Path) -> Path | None:
    """Returns a file that is named like COCO's, if it is the only possible source of tags."""
    paths = sorted([*directory.glob("[!.]*.json"), *directory.glob("annotations/[!.]*.json")])
    for path in paths:
        if _COCO_FILE_NAME.search(path.relative_to(directory).as_posix()):
            return None if _has_tagged_subdirectories(directory, None) else path
    return None


def _read_subdirectories(path: Path, options: ReadOptions, data_format: str | None) -> RawDataset:
    """Reads a directory that has no annotation file of its own."""
    if splits := list_split_directories(path, options.class_tags):
        return _read_split_directory(path, splits, options, data_format)
    wrapper = _find_wrapper(path)
    class_names = set(map(normalize_name, options.class_tags))
    if wrapper and normalize_name(wrapper.name) not in class_names:
        dataset = read_dataset(wrapper, options, data_format)
        return _add_note(
            dataset, f"The dataset is read from the only subdirectory, {wrapper.name}/."
        )
    if options.split is not None:
        raise build_no_splits_error(path)
    if data_format in ANNOTATED_FORMATS:
        raise DatasetError(f"{path} is not {FORMATS[str(data_format)].name}.")
    has_keywords_only = (
        data_format is None
        and len(list_class_directories(path)) < 2
        and xmp_keywords.FORMAT.detect(path)
    )
    key = "xmp" if has_keywords_only else data_format or "class_directories"
    return FORMATS[key].read(path, options)


def _read_split_directory(
    path: Path, splits: Sequence[str], options: ReadOptions, data_format: str | None
) -> RawDataset:
    split_options = dataclasses.replace(options, split=None)
    if options.split is not None:
        name = select_split_directory(path, splits, options.split)
        return read_dataset(path / name, split_options, data_format)
    tagged_splits = [name for name in splits if _has_tags(path / name)]
    message = f"{path} holds splits, not classes: {', '.join(splits)}."
    if not tagged_splits:
        raise NoTagsError(
            f"{message} It has no tags: no split has a tag table, annotation files or a directory"
            " for each class.",
            hint="Write a table with the columns 'image' and 'tags', and name it in `data`.",
        )
    name = min(tagged_splits, key=lambda name: parse_split_directory(name) != "train")
    if not any(map(parse_split_directory, splits)):
        raise AmbiguousDatasetError(
            f"The directories of {path} ({', '.join(splits[:5])}) have the same subdirectories, so"
            " either level may be the classes.",
            hint=f"Pass `split={name!r}` to read the classes in that directory, or"
            f" `class_tags={name!r}` if it and its siblings are the classes.",
        )
    if len(tagged_splits) > 1 or (len(splits) > 1 and parse_split_directory(name) != "train"):
        raise AmbiguousDatasetError(message, hint=f"Select one, as in `split={name!r}`.")
    dataset = read_dataset(path / name, split_options, data_format)
    return _add_note(dataset, f"The dataset is read from {name}/, the only split with tags.")


def _find_wrapper(path: Path) -> Path | None:
    """Returns the only subdirectory, if it holds a dataset and is therefore not a class."""
    names = list_image_directories(path)
    if len(names) != 1:
        return None
    child = path / names[0]
    is_dataset = detect_annotated_formats(child) or len(list_image_directories(child)) > 1
    return child if is_dataset or _find_wrapper(child) else None


def _has_only_directory_splits(path: Path, keys: Sequence[str]) -> bool:
    """Returns whether a table lies beside split directories that have their own tags."""
    if list(keys) != ["table"] or has_default_table(path) or FORMATS["table"].list_splits(path):
        return False
    return any(_has_tags(path / name) for name in list_split_directories(path))


def _has_tags(path: Path) -> bool:
    return bool(detect_annotated_formats(path)) or _has_tagged_subdirectories(path, None)


def _has_tagged_subdirectories(path: Path, data_format: str | None) -> bool:
    if data_format is not None:
        return False
    if splits := list_split_directories(path):
        return any(_has_tags(path / name) for name in splits)
    if wrapper := _find_wrapper(path):
        return _has_tags(wrapper)
    return any(dataset_format.detect(path) for dataset_format in FALLBACK_FORMATS.values())


def _add_note(dataset: RawDataset, note: str) -> RawDataset:
    return dataclasses.replace(dataset, notes=(note, *dataset.notes))
