"""Reads YOLO datasets of boxes or polygons: from Ultralytics, Roboflow, CVAT or labelImg."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.text import read_lines
from wsseg_tf.datasets.discovery import scan_images
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.annotated_dataset import build_dataset
from wsseg_tf.formats.annotation_files import format_entry_error
from wsseg_tf.formats.annotation_paths import select_split
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.sidecars import list_sidecar_splits, read_sidecar_dataset
from wsseg_tf.formats.yolo.config import YoloConfig, find_config_files, read_config
from wsseg_tf.formats.yolo.labels import LABEL_FILE


def is_yolo_dataset(path: Path) -> bool:
    """Returns whether `path` is a dataset's YAML or class list, or a directory with one."""
    return bool(find_config_files(path))


def list_yolo_splits(path: Path) -> list[str]:
    """Returns the splits that the dataset declares, or else its split directories."""
    config = read_config(path)
    return list(config.splits) or list_sidecar_splits(config.root)


def read_yolo_annotations(path: Path) -> AnnotationSet:
    """Reads the label files of all splits. It needs no images, and raises as `read_config` does."""
    return _read_label_files(read_config(path))


def read_yolo(path: Path, options: ReadOptions) -> RawDataset:
    """Reads one split. An image's tags are the classes in its label file.

    Args:
        path: A path that `is_yolo_dataset` accepts.
        options: `split` may be None if all splits that exist have the same images. `image_root`
            replaces the dataset's directory, to which all stated paths are confined.

    Returns:
        The images, with their ground-truth boxes, and masks where all objects are polygons.

    Raises:
        DatasetError: If the description is invalid, or the split has no images or label files.
        ParameterError: If `options.split` does not select one split.
    """
    config = read_config(path)
    if not config.splits:
        return read_sidecar_dataset(_read_label_files(config), config.root, options)
    root = options.image_root or config.root
    stated_paths = config.splits[_select_declared_split(config, root, options.split)]
    image_names, errors, notes = _list_split_images(stated_paths, config, root)
    label_paths = {name: _find_label_file(name, [config.root, root]) for name in image_names}
    missing_count = sum(label_path is None for label_path in label_paths.values())
    has_label_files = missing_count < len(label_paths)
    if options.needs_tags and label_paths and not has_label_files:
        raise DatasetError(
            f"No image of {', '.join(stated_paths)} in {root} has a label file, such as"
            f" {_derive_label_names(image_names[0])[0]}."
        )
    is_missing_negative = config.omits_empty_labels and has_label_files
    if missing_count and is_missing_negative:
        notes.append(
            f"{missing_count} of the images have no label file, and count as examples of no class,"
            " as in Ultralytics."
        )
    annotations = {
        name: _read_annotation(name, label_path, config, is_missing_negative)
        for name, label_path in label_paths.items()
    }
    export = AnnotationSet(list(annotations.values()), _list_classes(config))
    return build_dataset(export, root, annotations, options.needs_tags, errors, notes)


FORMAT = DatasetFormat("a YOLO dataset", is_yolo_dataset, read_yolo, list_yolo_splits)


def _list_classes(config: YoloConfig) -> list[str]:
    return [name for _, name in sorted(config.schema.class_names.items())]


def _read_label_files(config: YoloConfig) -> AnnotationSet:
    annotations = LABEL_FILE.read_annotations(config.root, config.schema.read_label_file)
    return AnnotationSet(annotations, _list_classes(config))


def _select_declared_split(config: YoloConfig, root: Path, split: str | None) -> str:
    """Roboflow declares splits that it omits, and many datasets repeat `train` as `val`."""
    splits = list(config.splits)
    if split is None:
        resolved = {
            name: tuple(_resolve_path(path, root, config.base_path) for path in paths)
            for name, paths in config.splits.items()
        }
        existing = [name for name in splits if any(resolved[name])] or splits
        is_unambiguous = len({resolved[name] for name in existing}) == 1
        splits = existing[:1] if is_unambiguous else existing
    return select_split(config.root, splits, split) or splits[0]


def _list_split_images(
    stated_paths: Sequence[str], config: YoloConfig, root: Path
) -> tuple[list[str], list[str], list[str]]:
    """Returns the images' paths relative to `root`, errors for missing ones, and notes."""
    names = []
    errors = []
    notes: list[str] = []
    for stated_path in stated_paths:
        source = _resolve_path(stated_path, root, config.base_path)
        if source is None:
            raise DatasetError(
                f"The YOLO dataset names '{stated_path}', which is not in {root}.",
                hint="Name the directory that it is relative to in `image_root`.",
            )
        if (root / source).is_dir():
            directory_names, directory_notes = scan_images(root / source)
            names += [str(source / name) for name in directory_names]
            notes += directory_notes
            continue
        for line in read_lines(root / source):
            image = _resolve_path(line, root, str(source.parent))
            if image is None or not (root / image).is_file():
                errors.append(f"{source}: {PureWindowsPath(line).name}: no such image.")
            else:
                names.append(str(image))
    if not names and not errors:
        raise DatasetError(f"There are no images in {', '.join(stated_paths)} under {root}.")
    return names, errors, notes


def _resolve_path(stated_path: str, root: Path, base_path: str) -> PurePosixPath | None:
    """Returns the longest suffix of `base_path` and `stated_path` that exists under `root`.

    Paths are stated for another machine or working directory. A relative directory keeps at least
    two components, so that a missing `valid/images` does not resolve to `images`.
    """
    stated = PureWindowsPath(stated_path)
    parts = _list_path_components(stated)
    min_length = min(len(parts), 1 if stated.root or stated.suffix else 2)
    if not stated.root:
        parts = _list_path_components(PureWindowsPath(base_path)) + parts
    for start in range(len(parts) - min_length + 1):
        if os.path.exists(root.joinpath(*parts[start:])):
            return PurePosixPath(*parts[start:])
    return None


def _list_path_components(path: PureWindowsPath) -> list[str]:
    return [part for part in path.parts if part not in (path.anchor, "..")]


def _derive_label_names(image_name: str) -> list[str]:
    """A label file is where `labels` replaces the last directory `images`, or beside the image."""
    sidecar_name = str(PurePosixPath(image_name).with_suffix(".txt"))
    prefix, separator, suffix = f"/{sidecar_name}".rpartition("/images/")
    if not separator:
        return [sidecar_name]
    return [f"{prefix}/labels/{suffix}".removeprefix("/"), sidecar_name]


def _find_label_file(image_name: str, roots: Sequence[Path]) -> Path | None:
    paths = (root / name for root in roots for name in _derive_label_names(image_name))
    return next(filter(os.path.isfile, paths), None)


def _read_annotation(
    image_name: str, label_path: Path | None, config: YoloConfig, is_missing_negative: bool
) -> ImageAnnotation:
    if label_path is None:
        return ImageAnnotation((image_name,), is_annotated=is_missing_negative)
    try:
        return config.schema.read_label_file(label_path)
    except UserError as error:
        message = format_entry_error(error, label_path, label_path.name)
        return ImageAnnotation((image_name,), error=message)
