from tests.support.raw_datasets import make_mask_set, read_all_masks
from wsseg_tf.datasets.merging import merge_datasets
from wsseg_tf.datasets.records import ImageFile, RawDataset


def make_dataset(image_name, *classes):
    masks = make_mask_set(("background", *classes), {image_name: [[0, 1]]})
    return RawDataset((ImageFile(image_name, bytes),), masks)


def test_merge_datasets_matches_mask_classes_by_name():
    merged = merge_datasets([make_dataset("a.jpg", "cat"), make_dataset("b.jpg", "dog", "cat")])
    assert merged.ground_truth.classes == ("background", "cat", "dog")
    assert read_all_masks(merged.ground_truth) == {"a.jpg": [[0, 1]], "b.jpg": [[0, 2]]}
    assert not merged.notes


def test_merge_datasets_prefixes_all_names_if_mask_names_collide():
    merged = merge_datasets([make_dataset("a.jpg", "cat"), make_dataset("A.png", "cat")])
    assert [image.name for image in merged.images] == ["1/a.jpg", "2/A.png"]
    assert list(merged.ground_truth.masks) == ["1/a.jpg", "2/A.png"]
    assert "share names" in merged.notes[0]
