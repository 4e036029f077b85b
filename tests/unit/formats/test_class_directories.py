import numpy as np
import pytest

from tests.support.files import write_file
from tests.support.images import encode_image, write_noise_images
from tests.support.raw_datasets import get_tags_by_name
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.masks import write_classes
from wsseg_tf.datasets.validation import validate_dataset
from wsseg_tf.formats.data_source import DataSource


def test_directories_tag_their_images_and_system_files_are_ignored(tmp_path):
    write_noise_images(tmp_path, "cat/a.jpg", "sea lion/deep/a.JPG", "background/c.png")
    for name in ("cat/.DS_Store", "cat/._a.jpg", "cat/Thumbs.db", "__MACOSX/cat/a.jpg"):
        write_file(tmp_path / name, "not an image")
    dataset = validate_dataset(DataSource(tmp_path).read(), skip_bad=False)
    assert dataset.classes == ("background", "cat", "sea lion")
    assert {image.name: image.tags for image in dataset.images.images} == {
        "cat/a.jpg": [1],
        "sea lion/deep/a.JPG": [2],
        "background/c.png": [],
    }


def test_ground_truth_directory_is_not_a_class(tmp_path):
    write_noise_images(tmp_path, "cat/a.jpg", "true_masks/cat/a.png")
    write_classes(tmp_path / "true_masks", ["background", "cat"])
    dataset = DataSource(tmp_path).read()
    assert [image.name for image in dataset.images] == ["cat/a.jpg"]
    assert list(dataset.ground_truth.masks) == ["cat/a.jpg"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["images/a.jpg"], "no tags"),
        (["train/cat/a.jpg", "val/cat/b.jpg"], "splits, not classes"),
        (["images/a.jpg", "masks/a.png"], "no tags"),
        (["train/a.jpg", "valid/b.jpg"], "splits, not classes"),
    ],
)
def test_directories_of_other_layouts_are_rejected(tmp_path, names, message):
    write_noise_images(tmp_path, *names)
    with pytest.raises(DatasetError, match=message):
        DataSource(tmp_path).read()


@pytest.mark.parametrize(
    "mask_name",
    [
        "mask/cat/a.png",
        "ground_truth/a.png",
        "cat_mask/a.png",
        "cat/masks/a.png",
        "cat/a_mask.png",
        "cat/a_mask_1.png",
        "cat/a.png",
    ],
)
def test_masks_are_neither_classes_nor_images(tmp_path, mask_name):
    write_noise_images(tmp_path, "cat/a.jpg", "dog/b.jpg")
    write_file(tmp_path / mask_name, encode_image(255 * np.eye(8, 12, dtype=np.uint8)))
    dataset = DataSource(tmp_path).read()
    assert get_tags_by_name(dataset) == {"cat/a.jpg": ["cat"], "dog/b.jpg": ["dog"]}
    assert f"1 of the files are masks, such as {mask_name}" in dataset.notes[0]


@pytest.mark.parametrize(
    ("names", "class_tags"),
    [
        (["cat/a.jpg", "cat/a.png", "dog/b.jpg"], ""),
        (["mask/a.jpg", "no_mask/a.jpg"], ""),
        (["face_mask/a.jpg", "helmet/a.jpg"], ""),
        (["train/a.jpg", "bus/a.jpg"], ""),
        (["labels/a.jpg", "test/a.jpg", "train/a.jpg", "images/a.jpg"], "labels,test,train,images"),
    ],
)
def test_images_and_classes_that_resemble_masks_or_splits_are_kept(tmp_path, names, class_tags):
    write_noise_images(tmp_path, *names)
    dataset = DataSource(tmp_path, class_tags=class_tags).read()
    assert get_tags_by_name(dataset) == {name: [name.split("/")[0]] for name in names}


def test_test_directory_beside_classes_is_not_used(tmp_path):
    write_noise_images(tmp_path, "cat/a.jpg", "dog/b.jpg", "test/c.jpg")
    dataset = DataSource(tmp_path).read()
    assert list(get_tags_by_name(dataset)) == ["cat/a.jpg", "dog/b.jpg"]
    assert "--class_tags=test" in dataset.notes[-1]


@pytest.mark.parametrize("copy_name", ["dog/a.jpg", "dog/renamed.jpg"])
def test_file_in_two_class_directories_is_one_image_with_both_tags(tmp_path, copy_name):
    write_noise_images(tmp_path, "cat/a.jpg", "cat/b.jpg", "dog/b.jpg")
    write_file(tmp_path / copy_name, (tmp_path / "cat" / "a.jpg").read_bytes())
    expected = {"cat/a.jpg": ["cat", "dog"], "cat/b.jpg": ["cat"], "dog/b.jpg": ["dog"]}
    assert get_tags_by_name(DataSource(tmp_path).read()) == expected


def test_dataset_of_one_placeholder_is_not_merged_into_one_image(tmp_path):
    write_noise_images(tmp_path, "cat/a.jpg")
    write_noise_images(tmp_path, "dog/b.jpg")
    expected = {"cat/a.jpg": ["cat"], "dog/b.jpg": ["dog"]}
    assert get_tags_by_name(DataSource(tmp_path).read()) == expected
