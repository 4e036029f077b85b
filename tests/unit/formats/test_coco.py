import json

import numpy as np
import pycocotools.mask
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from tests.support.files import write_file
from tests.support.images import encode_image, make_noise_image, write_noise_images
from tests.support.raw_datasets import get_tags_by_name, make_mask_set, read_all_masks
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.discovery import read_images
from wsseg_tf.datasets.validation import validate_images
from wsseg_tf.formats.coco import FORMAT, write_coco
from wsseg_tf.formats.coco_masks import rasterize_segmentations
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.formats.interface import ReadOptions
from wsseg_tf.formats.masked_images import MaskedImages
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset

CATEGORIES = [{"id": 90, "name": "unused"}, {"id": 7, "name": "traffic light"}]
IMAGES = [{"id": index, "file_name": f"{index}.jpg", "height": 8, "width": 12} for index in (0, 1)]
RECTANGLE = [2, 0, 5, 0, 5, 8, 2, 8]  # The columns 2 to 4.


def write_and_read(directory, images=IMAGES, categories=CATEGORIES, **annotation_fields):
    """Returns a dataset with one annotation, on the image 0.jpg."""
    write_noise_images(directory / "images", "0.jpg", "1.jpg")
    annotation = {"image_id": 0.0, "category_id": "7", **annotation_fields}
    content = {"categories": categories, "images": images, "annotations": [annotation]}
    write_file(directory / "annotations" / "instances.json", json.dumps(content))
    return DataSource(directory).read()


@pytest.mark.parametrize(
    "segmentation",
    [
        [RECTANGLE],
        RECTANGLE,
        [list(map(str, RECTANGLE)), [1, 1]],
        {"size": [8, 12], "counts": [16, 24, 56]},
        {"size": ["8", "12"], "counts": ["16", 24.0, 56]},
        {"size": [8, 12], "counts": "`0h0h1"},
    ],
)
def test_polygons_and_rles_give_the_same_labels(tmp_path, segmentation):
    dataset = write_and_read(tmp_path, segmentation=segmentation)
    assert get_tags_by_name(dataset) == {"0.jpg": ["traffic light"], "1.jpg": []}
    expected = np.zeros((8, 12))
    expected[:, 2:5] = dataset.ground_truth.classes.index("traffic light")
    np.testing.assert_array_equal(dataset.ground_truth.masks["0.jpg"](), expected)


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ([[float("nan"), *RECTANGLE[1:]]], "not finite"),
        ({"size": [12, 8], "counts": [16, 80]}, "for a size of"),
        ({"size": [8, 12], "counts": [16, 24]}, "do not fill"),
        ({"size": [8, 12], "counts": "`0h"}, "corrupt"),
        ({"size": [8, 12], "counts": "`0h9"}, "RLE"),
    ],
)
def test_invalid_segmentation_names_its_image(tmp_path, segmentation, message):
    read_mask = write_and_read(tmp_path, segmentation=segmentation).ground_truth.masks["0.jpg"]
    with pytest.raises(DatasetError, match=rf"0\.jpg: cannot draw.*{message}"):
        read_mask()


@given(st.integers(0, 2**16), st.floats(0, 1))
def test_random_compressed_rle_round_trips(seed, density):
    mask = np.random.default_rng(seed).random((40, 30)) < density**4
    rle = pycocotools.mask.encode(np.asfortranarray(mask))
    segmentation = rle | {"counts": rle["counts"].decode()}
    image = {"file_name": "a", "height": 40, "width": 30}
    np.testing.assert_array_equal(rasterize_segmentations(image, [(3, segmentation)]), 3 * mask)


def test_smaller_object_wins_an_overlap():
    whole_image = [0, 0, 12, 0, 12, 8, 0, 8]
    labels = rasterize_segmentations(IMAGES[0], [(1, RECTANGLE), (2, whole_image)])
    assert labels[0].tolist() == [2, 2, 1, 1, 1] + [2] * 7


def test_duplicate_image_ids_are_rejected(tmp_path):
    images = [image | {"id": 0} for image in IMAGES]
    with pytest.raises(DatasetError, match="Two COCO images have the id 0"):
        write_and_read(tmp_path, images, segmentation=[RECTANGLE])


def test_annotations_of_unknown_images_are_counted_in_a_note(tmp_path):
    dataset = write_and_read(tmp_path, IMAGES[1:], segmentation=[RECTANGLE])
    assert "1 of the annotations" in dataset.notes[0]


def test_category_without_a_name_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="no name"):
        write_and_read(tmp_path, categories=[{"id": 7, "name": ""}])


@pytest.mark.parametrize("is_crowd", [0, 1])
def test_boxes_are_converted_from_xywh(tmp_path, is_crowd):
    dataset = write_and_read(tmp_path, bbox=[2, 1, 2, 1], iscrowd=is_crowd)
    expected = Box("traffic light", (2, 1, 4, 2), difficult=bool(is_crowd))
    assert dataset.boxes["0.jpg"]() == [expected]


def test_box_that_is_not_finite_is_rejected(tmp_path):
    read_boxes = write_and_read(tmp_path, bbox=[float("nan"), 1, 2, 1]).boxes["0.jpg"]
    with pytest.raises(DatasetError, match="not four numbers"):
        read_boxes()


def test_written_masks_round_trip(tmp_path):
    write_noise_images(tmp_path, "a.png")
    images, _ = validate_images(read_images(tmp_path))
    labels = np.random.default_rng(0).integers(3, size=(8, 12))
    masks = make_mask_set(("background", "cat", "dog"), {"a.png": labels})
    write_coco(MaskedImages(images, masks), tmp_path / "coco.json", exact=True)
    ground_truth = DataSource(tmp_path).read().ground_truth
    assert ground_truth.classes == masks.classes
    assert read_all_masks(ground_truth) == read_all_masks(masks)


def write_annotations(path, annotations, images=IMAGES):
    annotations = [{"image_id": 0, "category_id": 7} | annotation for annotation in annotations]
    content = {"categories": CATEGORIES, "images": images, "annotations": annotations}
    return write_file(path, json.dumps(content))


@pytest.mark.parametrize(
    "segmentation",
    [
        None,
        [],
        [[]],
        [[1, 1]],
        {},
        {"size": [8, 12], "counts": []},
        {"counts": [96]},
        {"counts": "P3"},
    ],
    ids=str,
)
def test_image_with_only_a_box_or_a_tag_has_no_mask(tmp_path, segmentation):
    write_noise_images(tmp_path, "0.jpg", "1.jpg")
    annotations = [{"segmentation": segmentation}, {"image_id": 1, "segmentation": [RECTANGLE]}]
    dataset = FORMAT.read(write_annotations(tmp_path / "a.json", annotations), ReadOptions())
    assert list(dataset.ground_truth.masks) == ["1.jpg"]
    assert get_tags_by_name(dataset)["0.jpg"] == ["traffic light"]


def write_oriented_dataset(directory, orientation, stored_size, recorded_size, file_format="JPEG"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encode_image(make_noise_image(0, *stored_size), file_format, exif=exif)
    write_file(directory / "0.jpg", content)
    image = IMAGES[0] | {"height": recorded_size[0], "width": recorded_size[1]}
    annotation = {"segmentation": [RECTANGLE], "bbox": [2, 0, 3, 8]}
    return write_annotations(directory / "coco.json", [annotation], [image])


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_size_before_exif_rotation_is_refused(tmp_path, orientation, file_format):
    path = write_oriented_dataset(tmp_path, orientation, (8, 12), (8, 12), file_format)
    dataset = FORMAT.read(path, ReadOptions())
    assert get_tags_by_name(dataset) == {"0.jpg": ["traffic light"]}
    for read_ground_truth in (dataset.ground_truth.masks["0.jpg"], dataset.boxes["0.jpg"]):
        with pytest.raises(DatasetError, match=f"8 x 12 after its EXIF orientation {orientation}"):
            read_ground_truth()


@pytest.mark.parametrize(
    ("orientation", "stored_size", "recorded_size", "expected_warning_count"),
    [
        (1, (8, 12), (8, 12), 0),
        (6, (8, 12), (12, 8), 0),
        (2, (8, 12), (8, 12), 1),
        (3, (8, 12), (8, 12), 1),
        (4, (8, 12), (8, 12), 1),
        (6, (8, 8), (8, 8), 1),
    ],
)
def test_evaluation_warns_if_the_size_does_not_show_the_coordinates(
    tmp_path, caplog, orientation, stored_size, recorded_size, expected_warning_count
):
    path = write_oriented_dataset(tmp_path, orientation, stored_size, recorded_size)
    EvaluationDataset.read(DataSource(path), with_boxes=True)
    assert sum("EXIF" in message for message in caplog.messages) == expected_warning_count


def test_own_output_gets_no_exif_warning(tmp_path):
    write_oriented_dataset(tmp_path, 3, (8, 12), (8, 12))
    images, _ = validate_images(read_images(tmp_path))
    masks = make_mask_set(("background", "cat"), {"0.jpg": np.ones((8, 12))})
    write_coco(MaskedImages(images, masks), tmp_path / "own.json")
    assert FORMAT.read(tmp_path / "own.json", ReadOptions()).notes == ()


def test_roboflow_splits_are_listed_and_selected(tmp_path):
    for split, image_id in [("train", 0), ("valid", 1)]:
        write_noise_images(tmp_path / split, "0.jpg", "1.jpg")
        write_annotations(tmp_path / split / "_annotations.coco.json", [{"image_id": image_id}])
    assert FORMAT.detect(tmp_path)
    assert FORMAT.list_splits(tmp_path) == ["train", "valid"]
    assert FORMAT.detect(tmp_path / "train")
    assert FORMAT.list_splits(tmp_path / "train") == []
    for split, tagged_name in [("train", "0.jpg"), ("valid", "1.jpg"), ("val", "1.jpg")]:
        dataset = FORMAT.read(tmp_path, ReadOptions(split=split))
        assert [image.name for image in dataset.images if image.tags] == [tagged_name]
    with pytest.raises(DatasetError, match="several splits: train, valid"):
        FORMAT.read(tmp_path, ReadOptions())
    with pytest.raises(ParameterError, match="no split 'test'"):
        FORMAT.read(tmp_path, ReadOptions(split="test"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (json.dumps({"images": IMAGES * 2000, "annotations": []}), True),
        (json.dumps({"annotations": [{"category_id": 1}] * 9000}), True),
        (json.dumps({"shapes": [], "imagePath": "a.jpg"}), False),
        (json.dumps([{"annotations": [], "images": []}]), False),
        (json.dumps({"annotations": [{"result": []}]}), False),
        (b"\xff\x00", False),
    ],
    ids=range(6),
)
def test_detection_reads_the_start_of_the_file(tmp_path, content, expected):
    path = write_file(tmp_path / "annotations.json", content)
    assert FORMAT.detect(path) == FORMAT.detect(tmp_path) == expected
