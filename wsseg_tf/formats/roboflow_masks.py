"""Roboflow's semantic segmentation export: `a.jpg`, `a_mask.png`, and a legend of pixel values."""

import csv
import dataclasses
import functools
import re
from pathlib import Path, PurePosixPath

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.limits import SETTINGS_LIMIT
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.text import read_lines
from wsseg_tf.datasets.classes import BACKGROUND, check_class_count
from wsseg_tf.datasets.discovery import read_images
from wsseg_tf.datasets.labels import find_present_labels
from wsseg_tf.datasets.masks import build_mask_set
from wsseg_tf.datasets.records import ImageFile, MaskSet, RawDataset
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions

_LEGEND_FILE = "_classes.csv"
_LEGEND_HEADER = re.compile(r"pixel value\s*,\s*class", re.IGNORECASE)
_MASK_SUFFIX = "_mask.png"


def read_roboflow_masks(path: Path, options: ReadOptions) -> RawDataset:
    """Reads one split. An image's tags are the classes in its mask.

    Args:
        path: The split's directory, or its legend.
        options: If `needs_tags` is False, the images are untagged and no mask is read.

    Returns:
        The images, with their masks as the ground truth.

    Raises:
        DatasetError: If the legend is invalid, or there is no image.
    """
    legend_path = _get_legend_path(path)
    root = legend_path.parent
    dataset = read_images(root)
    files = [image for image in dataset.images if not image.name.endswith(_MASK_SUFFIX)]
    mask_paths = {
        image.name: root / f"{PurePosixPath(image.name).with_suffix('')}{_MASK_SUFFIX}"
        for image in files
    }
    masks = build_mask_set(_read_legend(legend_path), mask_paths)
    if not options.needs_tags:
        return RawDataset(tuple(files), masks, notes=dataset.notes)
    outcomes = list(parallel_map(functools.partial(_add_tags, masks), files))
    images = tuple(outcome for outcome in outcomes if isinstance(outcome, ImageFile))
    errors = tuple(outcome for outcome in outcomes if isinstance(outcome, str))
    return RawDataset(images, masks, errors, dataset.notes)


def _get_legend_path(path: Path) -> Path:
    return path / _LEGEND_FILE if path.is_dir() else path


def _read_legend(path: Path) -> tuple[str, ...]:
    rows = list(csv.reader(read_lines(path, SETTINGS_LIMIT)[1:], skipinitialspace=True))
    if any(len(row) < 2 or row[0].strip() != str(index) for index, row in enumerate(rows)):
        raise DatasetError(
            f"{path} must list the pixel values 0, 1, 2 and so on, with their classes."
        )
    check_class_count(len(rows) - 1)
    return (BACKGROUND, *(", ".join(row[1:]) for row in rows[1:]))


def _add_tags(masks: MaskSet, image: ImageFile) -> ImageFile | str:
    """Returns an error message if the image's mask cannot be read."""
    try:
        labels = find_present_labels(masks.masks[image.name]())
    except UserError as error:
        return str(error)
    return dataclasses.replace(image, tags=tuple(masks.classes[label] for label in labels if label))


def _detect_legend(path: Path) -> bool:
    legend_path = _get_legend_path(path)
    if legend_path.name != _LEGEND_FILE:
        return False
    try:
        lines = read_lines(legend_path, SETTINGS_LIMIT)
    except (UserError, OSError):
        return False
    return bool(lines) and _LEGEND_HEADER.fullmatch(lines[0]) is not None


FORMAT = DatasetFormat("Roboflow's masks", _detect_legend, read_roboflow_masks)
