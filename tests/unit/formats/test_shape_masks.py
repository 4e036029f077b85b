"""An annotation tool's export as the masks of another dataset's images."""

import contextlib
import json
import shutil

import numpy as np
import pytest

from tests.support.corruption import corrupt_bytes
from tests.support.exports import (
    POLYGON,
    YOLO_POLYGON,
    format_cvat_image,
    format_cvat_polygon,
    format_voc_xml,
    make_label_studio_polygon,
    make_label_studio_task,
    make_labelme_shape,
    make_polygon_labels,
    write_cvat_xml,
    write_labelme_file,
    write_rotated_image,
)
from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import make_noise_file, read_all_masks
from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.datasets.discovery import make_image_file
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.formats.annotated_masks import read_annotated_masks

IMAGES = [make_noise_file("cats/a.jpg", "cat"), make_noise_file("dogs/b.jpg", "dog")]


def write_yolo_export(directory):
    write_file(directory / "data.yaml", "train: images/train\nnames: [cat]")
    write_file(directory / "labels/train/a.txt", f"0 {YOLO_POLYGON}")
    return directory


def write_yolo_class_list_export(directory):
    write_noise_images(directory / "images", "a.png")
    write_file(directory / "classes.txt", "background\ncat")
    write_file(directory / "labels/a.txt", f"1 {YOLO_POLYGON}")
    return directory


def write_labelme_export(directory):
    write_labelme_file(directory / "a.json", make_labelme_shape("cat"))
    write_file(directory / "classes.txt", "cat")
    return directory


def write_labelme_voc_export(directory):
    write_file(directory / "class_names.txt", "_background_\ncat")
    mask = encode_mask(np.uint8(make_polygon_labels(1)))
    write_file(directory / "SegmentationClass/a.png", mask)
    write_file(directory / "SegmentationObject/a.png", mask)
    return directory


def write_cvat_export(directory):
    return write_cvat_xml(directory, format_cvat_image("a.jpg", format_cvat_polygon("cat")))


def write_cvat_archive(directory):
    write_cvat_export(directory / "task")
    return directory / shutil.make_archive(directory / "task", "zip", directory / "task")


def write_label_studio_export(directory):
    url = "/data/upload/1/0a1b2c3d-a.jpg"
    task = make_label_studio_task(url, make_label_studio_polygon("cat"))
    return write_file(directory / "export.json", json.dumps([task]))


def write_coco_export(directory):
    segmentation = [np.ravel(POLYGON).tolist()]
    content = {
        "categories": [{"id": 5, "name": "cat"}],
        "images": [{"id": 1, "file_name": "a.jpg", "height": 8, "width": 12}],
        "annotations": [{"image_id": 1, "category_id": 5, "segmentation": segmentation}],
    }
    return write_file(directory / "export.json", json.dumps(content))


EXPORT_WRITERS = [
    write_yolo_export,
    write_yolo_class_list_export,
    write_labelme_export,
    write_labelme_voc_export,
    write_cvat_export,
    write_cvat_archive,
    write_label_studio_export,
    write_coco_export,
]


@pytest.mark.parametrize("write_export", EXPORT_WRITERS)
def test_every_export_gives_the_same_mask(tmp_path, write_export):
    masks = read_annotated_masks(write_export(tmp_path), IMAGES)
    assert masks.classes == ("background", "cat")
    assert read_all_masks(masks) == {"cats/a.jpg": make_polygon_labels(1)}


@pytest.mark.parametrize("write_export", EXPORT_WRITERS)
def test_corrupt_export_raises_only_user_errors(tmp_path, write_export):
    export_path = write_export(tmp_path)
    for path in tmp_path.rglob("*.*"):
        if path.suffix in (".zip", ".png"):
            continue
        content = path.read_bytes()
        for seed in range(40):
            path.write_bytes(corrupt_bytes(content, seed))
            with contextlib.suppress(UserError):
                read_all_masks(read_annotated_masks(export_path, IMAGES))
        path.write_bytes(content)


@pytest.mark.parametrize(
    "write_export",
    [write_labelme_export, write_cvat_export, write_label_studio_export, write_coco_export],
)
def test_size_before_exif_rotation_is_rejected(tmp_path, write_export):
    image = make_image_file("a.jpg", write_rotated_image(tmp_path / "a.jpg"))
    masks = read_annotated_masks(write_export(tmp_path / "export"), [image])
    with pytest.raises(DatasetError, match="EXIF"):
        read_all_masks(masks)


def test_inside_of_a_box_is_unlabeled(tmp_path):
    box = make_labelme_shape("dog", "rectangle", [[3, 2], [9, 4]])
    write_labelme_file(write_labelme_export(tmp_path) / "b.json", box)
    masks = read_all_masks(read_annotated_masks(tmp_path, IMAGES))
    assert masks["dogs/b.jpg"] == make_polygon_labels(255)


def test_export_of_only_boxes_is_rejected(tmp_path):
    write_file(tmp_path / "a.xml", format_voc_xml("cat"))
    with pytest.raises(DatasetError, match=r"bounding box.* is not a mask"):
        read_annotated_masks(tmp_path, IMAGES)


@pytest.mark.parametrize("flags", [{}, {"dog": True}])
def test_tagged_image_without_shapes_gets_no_mask(tmp_path, caplog, flags):
    write_labelme_file(write_labelme_export(tmp_path) / "b.json", flags=flags)
    write_labelme_file(tmp_path / "unknown.json", flags=flags)
    assert list(read_annotated_masks(tmp_path, IMAGES).masks) == ["cats/a.jpg"]
    assert "1 of the images have tags but no shape" in caplog.text


@pytest.mark.parametrize(("flag", "fill_label"), [("dog", 255), ("reviewed", 0)])
def test_object_that_is_only_tagged_does_not_become_background(tmp_path, flag, fill_label):
    write_labelme_file(tmp_path / "a.json", make_labelme_shape("cat"), flags={flag: True})
    masks = read_all_masks(read_annotated_masks(tmp_path, IMAGES))
    assert masks == {"cats/a.jpg": make_polygon_labels(1, fill_label)}


def test_unmatched_shapes_are_an_error_unless_their_whole_split_is_unused(tmp_path):
    write_file(write_yolo_export(tmp_path) / "labels/val/x.txt", f"0 {YOLO_POLYGON}")
    assert list(read_annotated_masks(tmp_path, IMAGES).masks) == ["cats/a.jpg"]
    write_file(tmp_path / "labels/train/y.txt", f"0 {YOLO_POLYGON}")
    with pytest.raises(DatasetError, match="1 of the masks") as error:
        read_annotated_masks(tmp_path, IMAGES)
    assert error.value.details == ("labels/train/y.txt: no such image.",)


def test_invalid_annotations_are_listed(tmp_path):
    write_file(write_yolo_export(tmp_path) / "labels/train/b.txt", f"7 {YOLO_POLYGON}")
    with pytest.raises(DatasetError, match=r"labels/train/b.txt, line 1: the class index 7"):
        read_annotated_masks(tmp_path, IMAGES)
