import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wsseg_tf.formats.validation_split import assign_splits

IMAGES = st.lists(
    st.tuples(st.integers(0, 40).map(str), st.sets(st.integers(1, 5), max_size=3)), min_size=1
)


def split_distinct_images(labels):
    return np.array(assign_splits([f"{index:03}" for index in range(len(labels))], labels))


@given(IMAGES)
def test_copies_share_a_split_every_class_is_in_training_and_order_has_no_effect(images):
    digests, labels = zip(*images, strict=True)
    splits = assign_splits(digests, labels)
    assert len(set(zip(digests, splits, strict=True))) == len(set(digests))
    training_labels = [item for item, split in zip(labels, splits, strict=True) if split == "train"]
    assert set().union(*training_labels) == set().union(*labels)
    assert assign_splits(digests[::-1], labels[::-1]) == splits[::-1]


def test_each_common_class_gives_a_fifth_and_a_rare_class_none():
    splits = split_distinct_images([{1, 3}] * 4 + [{1}] * 46 + [{2}] * 10 + [set()] * 20)
    counts = [np.count_nonzero(part == "val") for part in np.split(splits, [4, 50, 60])]
    assert counts == [0, 10, 2, 4]


@pytest.mark.parametrize(
    ("labels", "expected_count"),
    [([{1}], 0), ([{1}, {2}], 0), ([{1}] + [set()] * 9, 0), ([{1}, {1}], 1), ([{1, 2}, {1}], 1)],
)
def test_tiny_dataset_validates_on_one_image_if_no_class_leaves_training(labels, expected_count):
    assert np.count_nonzero(split_distinct_images(labels) == "val") == expected_count
