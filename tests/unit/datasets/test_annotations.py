import numpy as np
import pytest

from tests.support.raw_datasets import get_tags_by_name, make_mask_set, make_noise_file
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.annotations import add_tags_from_masks, align_masks
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.datasets.validation import validate_dataset

DATASET = RawDataset((make_noise_file("a.png", "cat"), make_noise_file("b.png", "dog", seed=1)))
MASK_CLASSES = ("background", "dog", "owl")


def test_add_tags_from_masks_adds_only_foreground_classes():
    masks = make_mask_set(MASK_CLASSES, {"a.png": [[0, 2, 255]]})
    tags = get_tags_by_name(add_tags_from_masks(DATASET, masks))
    assert tags == {"a.png": ["cat", "owl"], "b.png": ["dog"]}


def test_align_masks_remaps_to_the_classes_of_the_dataset():
    masks = make_mask_set(MASK_CLASSES, {"b.png": np.ones((8, 12))})
    aligned = align_masks(validate_dataset(DATASET, skip_bad=False), masks)
    assert aligned.classes == ("background", "cat", "dog")
    assert (aligned.masks["b.png"]() == 2).all()


def test_align_masks_lists_every_size_mismatch():
    masks = make_mask_set(MASK_CLASSES, {"a.png": np.ones((12, 8)), "b.png": [[1]]})
    with pytest.raises(DatasetError, match="2 of the masks") as error:
        align_masks(validate_dataset(DATASET, skip_bad=False), masks)
    assert sorted(error.value.details) == [
        "a.png is 12 x 8, but its mask is 8 x 12.",
        "b.png is 12 x 8, but its mask is 1 x 1.",
    ]


def test_align_masks_skips_an_all_background_mask_only_if_its_image_has_tags(caplog):
    dataset = RawDataset((*DATASET.images, make_noise_file("untagged.png", seed=2)))
    background_scribble = np.full((8, 12), 255)
    background_scribble[0] = 0
    empty = np.zeros((8, 12))
    labels_by_name = {"a.png": empty, "b.png": background_scribble, "untagged.png": empty}
    masks = make_mask_set(MASK_CLASSES, labels_by_name)
    aligned = align_masks(validate_dataset(dataset, skip_bad=False), masks)
    assert set(aligned.masks) == {"b.png", "untagged.png"}
    assert "1 of the masks are all background" in caplog.text
    assert "a.png" in caplog.text
