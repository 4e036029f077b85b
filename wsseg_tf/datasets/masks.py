"""Mask files: their encoding, their names and their class list."""

import collections
import functools
import io
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, PngImagePlugin

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.files import write_atomically
from wsseg_tf.core.limits import IMAGE_LIMIT, MATLAB_LIMIT, SETTINGS_LIMIT
from wsseg_tf.core.text import read_lines
from wsseg_tf.datasets.classes import BACKGROUND, IGNORE_INDEX, check_class_count, normalize_name
from wsseg_tf.datasets.mask_decoding import PALETTE, decode_image_labels, decode_matlab_labels
from wsseg_tf.datasets.records import MaskSet

CLASSES_FILE = "classes.txt"
_MASK_SUFFIXES = (".png", ".PNG", ".mat")


def encode_mask(labels: np.ndarray) -> bytes:
    """Returns `labels`, uint8 [height, width], as a PNG with the PASCAL VOC palette."""
    image = Image.fromarray(labels)
    image.putpalette(PALETTE.tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()


def decode_palette_png(content: bytes) -> np.ndarray:
    """Returns the uint8 [height, width] labels that `encode_mask` encoded, without validation."""
    # Unlike `Image.open`, the plugin does not apply Pillow's global pixel limit.
    return np.asarray(PngImagePlugin.PngImageFile(io.BytesIO(content)))


def decode_mask(content: bytes, name: str, class_count: int) -> np.ndarray:
    """Decodes and validates a palette, index or color mask.

    Args:
        content: The encoded image.
        name: The file's name, for error messages.
        class_count: The number of classes, including the background.

    Returns:
        uint8 [height, width]. Each label is below `class_count`, or is `IGNORE_INDEX`.

    Raises:
        DatasetError: If the image is corrupt, or holds a value that is no such label.
    """
    return _validate_labels(decode_image_labels(content, name, class_count), name, class_count)


def read_mask(path: Path, class_count: int) -> np.ndarray:
    """Reads and validates a mask file.

    Args:
        path: An image that `decode_mask` accepts, or one of SBD's `.mat` files.
        class_count: The number of classes, including the background.

    Returns:
        uint8 [height, width]. Each label is below `class_count`, or is `IGNORE_INDEX`.

    Raises:
        DatasetError: If the file is missing or corrupt, or holds a value that is no such label.
        StorageError: If it exceeds its size limit.
    """
    if not path.is_file():
        raise DatasetError(f"{path} is missing.")
    if path.suffix == ".mat":
        labels = decode_matlab_labels(MATLAB_LIMIT.read(path), str(path))
        return _validate_labels(labels, str(path), class_count)
    return decode_mask(IMAGE_LIMIT.read(path), str(path), class_count)


def check_mask_size(name: str, mask_size: Sequence[int], image_size: Sequence[int]) -> None:
    """Checks that a mask has the size of its image.

    Args:
        name: The image's name, for the error message.
        mask_size: The mask's height and width.
        image_size: The image's height and width.

    Raises:
        DatasetError: If they differ.
    """
    if tuple(mask_size) != tuple(image_size):
        raise DatasetError(
            f"{name} is {image_size[1]} x {image_size[0]}, but its mask is"
            f" {mask_size[1]} x {mask_size[0]}."
        )


def derive_mask_names(image_names: Sequence[str]) -> list[str]:
    """Derives the relative path of each image's mask.

    Args:
        image_names: The images' relative paths.

    Returns:
        Each name with the extension `.png`. Names that would then collide keep their extensions
        too: `a.jpg` and `a.png` give `a.jpg.png` and `a.png.png`.

    Raises:
        DatasetError: If two names still collide after `normalize_name`.
    """
    mask_names = [str(PurePosixPath(name).with_suffix(".png")) for name in image_names]
    collisions = _count_duplicates(mask_names)
    for index, image_name in enumerate(image_names):
        if normalize_name(mask_names[index]) in collisions:
            mask_names[index] = f"{image_name}.png"
    for name, count in _count_duplicates(mask_names).items():
        raise DatasetError(
            f"{count} images would share the mask {name}.", hint="Rename all but one."
        )
    return mask_names


def find_mask_files(directories: Sequence[Path], image_names: Sequence[str]) -> dict[str, Path]:
    """Finds the PNG or `.mat` mask of each image.

    Args:
        directories: Where to search, in order of precedence.
        image_names: The images' relative paths.

    Returns:
        The path of each mask that exists, by image name.

    Raises:
        DatasetError: If two images would share a mask.
    """
    paths = {}
    for image_name, mask_name in zip(image_names, derive_mask_names(image_names), strict=True):
        for directory, suffix in itertools.product(directories, _MASK_SUFFIXES):
            path = (directory / mask_name).with_suffix(suffix)
            if path.is_file():
                paths[image_name] = path
                break
    return paths


def build_mask_set(classes: tuple[str, ...], paths: Mapping[str, Path]) -> MaskSet:
    """Returns masks of `classes` that `read_mask` reads on demand, from `paths` by image name."""
    readers = {
        name: functools.partial(read_mask, path, len(classes)) for name, path in paths.items()
    }
    return MaskSet(classes, readers)


def read_classes(path: Path) -> tuple[str, ...]:
    """Reads a class list.

    Args:
        path: A text file whose line n, counted from 0, names the label n.

    Returns:
        The class names, starting with `BACKGROUND`.

    Raises:
        DatasetError: If the file is missing, does not start with the background, names a class
            twice, or has too many classes.
        StorageError: If it is too large, or is not Unicode text.
    """
    if not path.is_file():
        raise DatasetError(f"{path} is missing. Its line n must name the masks' index n.")
    names = read_lines(path, SETTINGS_LIMIT)
    if not names or normalize_name(names[0]).strip("_") != BACKGROUND:
        raise DatasetError(f"The first line of {path} must be '{BACKGROUND}'.")
    check_class_count(len(names) - 1)
    classes = (BACKGROUND, *names[1:])
    for name, count in _count_duplicates(classes).items():
        raise DatasetError(
            f"{path}: {count} of the masks' classes are named '{name}'.", hint="Rename all but one."
        )
    return classes


def write_classes(directory: Path, classes: Sequence[str]) -> None:
    """Writes `classes` to `CLASSES_FILE` in `directory`, one per line."""
    write_atomically(directory / CLASSES_FILE, "".join(f"{name}\n" for name in classes))


def _validate_labels(labels: np.ndarray, name: str, class_count: int) -> np.ndarray:
    """Returns `labels`, of any numeric dtype, as uint8."""
    is_class = (labels >= 0) & (labels < class_count)
    if labels.dtype.kind == "f":
        is_class &= labels == labels.round()
    invalid_labels = labels[~is_class & (labels != IGNORE_INDEX)]
    if invalid_labels.size:
        raise DatasetError(
            f"{name} holds the index {invalid_labels.min()}, but the classes end at"
            f" {class_count - 1}."
        )
    return labels.astype(np.uint8)


def _count_duplicates(names: Sequence[str]) -> dict[str, int]:
    """Returns the count of each normalized name that occurs more than once."""
    counts = collections.Counter(map(normalize_name, names))
    return {name: count for name, count in counts.items() if count > 1}
