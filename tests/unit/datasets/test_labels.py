import numpy as np
import pytest

from tests.support.raw_datasets import make_mask_set, read_all_masks
from wsseg_tf.datasets.labels import (
    build_label_table,
    encode_multi_hot,
    find_present_labels,
    remap_labels,
)

SOURCE_CLASSES = ("background", "Dog", "owl", "cat")
TARGET_CLASSES = ("background", "cat", "dog")


@pytest.mark.parametrize(
    ("tags", "expected"), [([], [0, 0, 0]), ([1, 3], [1, 0, 1]), ((2,), [0, 1, 0])]
)
def test_encode_multi_hot_counts_tags_from_one(tags, expected):
    np.testing.assert_array_equal(encode_multi_hot(tags, 3), np.float32(expected), strict=True)


def test_find_present_labels_omits_the_ignore_index():
    assert find_present_labels(np.uint8([[254, 255], [0, 3]])) == [0, 3, 254]


def test_build_label_table_matches_classes_by_normalized_name():
    table = build_label_table(SOURCE_CLASSES, TARGET_CLASSES)
    np.testing.assert_array_equal(table, np.uint8([0, 2, 255, 1] + [255] * 252), strict=True)


def test_build_label_table_distinguishes_missing_classes_from_ignored_pixels():
    table = build_label_table(SOURCE_CLASSES, TARGET_CLASSES, missing=0, ignored=3)
    assert table[[0, 1, 2, 3, 255]].tolist() == [0, 2, 0, 1, 3]


def test_remap_labels_ignores_unknown_classes():
    masks = make_mask_set(SOURCE_CLASSES, {"a": [[0, 1, 2, 3, 255]]})
    remapped = remap_labels(masks, TARGET_CLASSES)
    assert remapped.classes == TARGET_CLASSES
    assert read_all_masks(remapped) == {"a": [[0, 2, 255, 1, 255]]}
