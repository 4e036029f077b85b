"""Operations on class indices: multi-hot encoding, and remapping between class lists."""

import functools
from collections.abc import Sequence

import numpy as np

from wsseg_tf.datasets.classes import IGNORE_INDEX, build_class_index, normalize_name
from wsseg_tf.datasets.records import MaskReader, MaskSet


def encode_multi_hot(tags: Sequence[int], tag_count: int) -> np.ndarray:
    """Encodes an image's tags as a multi-hot vector.

    Args:
        tags: Class indices from 1 to `tag_count`.
        tag_count: The number of classes without the background.

    Returns:
        float32 [tag_count], with 1 at `tag - 1` for each tag and 0 elsewhere.
    """
    multi_hot = np.zeros(tag_count, np.float32)
    multi_hot[np.asarray(tags, np.intp) - 1] = 1
    return multi_hot


def find_present_labels(mask: np.ndarray) -> list[int]:
    """Returns the distinct labels of a uint8 mask in ascending order, without `IGNORE_INDEX`."""
    pixel_counts = np.bincount(mask.ravel())
    return np.flatnonzero(pixel_counts[:IGNORE_INDEX]).tolist()


def build_label_table(
    source_classes: Sequence[str],
    target_classes: Sequence[str],
    *,
    missing: int = IGNORE_INDEX,
    ignored: int = IGNORE_INDEX,
) -> np.ndarray:
    """Builds the lookup table between two class lists, which are matched by normalized name.

    Args:
        source_classes: The classes that a mask's labels index.
        target_classes: The classes that they should index.
        missing: The new label of a source class that `target_classes` lacks.
        ignored: The new label of `IGNORE_INDEX`, and of any other label past `source_classes`.

    Returns:
        uint8 [256], such that `table[mask]` is the remapped mask.
    """
    target_index = build_class_index(target_classes)
    table = np.full(IGNORE_INDEX + 1, ignored, np.uint8)
    for label, name in enumerate(source_classes):
        table[label] = target_index.get(normalize_name(name), missing)
    return table


def remap_labels(masks: MaskSet, classes: Sequence[str]) -> MaskSet:
    """Converts masks to another class list, lazily.

    Args:
        masks: The masks to convert.
        classes: The new class list.

    Returns:
        Masks whose labels index `classes`. A class that is not among them becomes `IGNORE_INDEX`.
    """
    table = build_label_table(masks.classes, classes)
    readers = {
        name: functools.partial(_read_remapped_mask, read, table)
        for name, read in masks.masks.items()
    }
    return MaskSet(tuple(classes), readers)


def _read_remapped_mask(read: MaskReader, table: np.ndarray) -> np.ndarray:
    return np.asarray(table[read()])
