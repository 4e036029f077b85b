"""VOC roots as labelImg, labelme and CVAT write them."""

import numpy as np
import pytest

from tests.support.exports import (
    format_voc_xml,
    make_polygon_labels,
    read_export,
    write_rotated_image,
)
from tests.support.files import write_file
from tests.support.images import encode_image, write_noise_images
from tests.support.raw_datasets import get_tags_by_name, read_all_masks
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.formats import voc


@pytest.fixture
def root(tmp_path):
    write_noise_images(tmp_path / "JPEGImages", "a.jpg", "b 1.jpg", "c.jpg")
    return tmp_path


def test_without_lists_an_image_without_xml_is_left_out(root):
    write_file(root / "Annotations/a.xml", format_voc_xml("cone"))
    write_file(root / "Annotations/c.xml", format_voc_xml())
    dataset = read_export(voc, root)
    assert (get_tags_by_name(dataset), dataset.errors) == ({"a.jpg": ["cone"], "c.jpg": []}, ())
    assert "1 of the images have not been annotated" in dataset.notes[0]


def test_split_on_a_root_without_lists_says_to_omit_it(root):
    write_file(root / "Annotations/a.xml", format_voc_xml("cone"))
    with pytest.raises(ParameterError, match=r"no image lists.*'trian'\. Omit `split`\.$"):
        read_export(voc, root, split="trian")


def test_size_before_exif_rotation_raises_when_boxes_are_read(root):
    write_rotated_image(root / "JPEGImages/a.jpg")
    write_file(root / "Annotations/a.xml", format_voc_xml("cone"))
    read_boxes = read_export(voc, root).boxes["a.jpg"]
    with pytest.raises(DatasetError, match="EXIF"):
        read_boxes()


@pytest.mark.parametrize("mask_directory", ["SegmentationClass", "SegmentationClassPNG"])
def test_labelme_export_has_its_tags_in_its_masks(root, mask_directory):
    write_file(root / "class_names.txt", "_background_\ncone\nbarrier")
    expected = {"a.jpg": make_polygon_labels(2), "c.jpg": make_polygon_labels(0)}
    for name, labels in expected.items():
        write_file(root / mask_directory / f"{name[0]}.png", encode_mask(np.uint8(labels)))
    dataset = read_export(voc, root)
    assert get_tags_by_name(dataset) == {"a.jpg": ["barrier"], "c.jpg": []}
    assert read_all_masks(dataset.ground_truth) == expected
    assert "1 of the images have no mask" in dataset.notes[0]


def test_cvat_export_has_tags_in_class_lists_and_masks(root):
    for stem in ("a", "b 1", "c"):
        write_file(root / f"Annotations/{stem}.xml", format_voc_xml())
    files = {
        "labelmap.txt": "background:0,0,0::\nsea_lion:9,9,9::\ncone:40,9,9::\n",
        "ImageSets/Main/default.txt": "a\nb 1\nc\n",
        "ImageSets/Main/background_default.txt": "",
        "ImageSets/Main/sea_lion_default.txt": "a -1\r\nb 1  1\r\n",
        "ImageSets/Segmentation/default.txt": "a\nc\n",
    }
    for name, content in files.items():
        write_file(root / name, content)
    colors = np.uint8([[0, 0, 0], [40, 9, 9]])[make_polygon_labels(1)]
    write_file(root / "SegmentationClass/a.png", encode_image(colors))
    write_file(root / "SegmentationClass/b 1.png", encode_image(0 * colors))
    assert voc.FORMAT.list_splits(root) == ["default"]
    dataset = read_export(voc, root)
    assert get_tags_by_name(dataset) == {"a.jpg": ["cone"], "b 1.jpg": ["sea_lion"], "c.jpg": []}
    assert read_all_masks(dataset.ground_truth) == {"a.jpg": make_polygon_labels(2)}
    assert list(dataset.boxes) == ["c.jpg"]


def test_only_lists_of_flags_are_class_lists(root):
    write_file(root / "ImageSets/Main/cone_train.txt", "a  1\nc -1\n")
    write_file(root / "ImageSets/Main/small_train.txt", "b 1\nc\n")
    assert voc.FORMAT.list_splits(root) == ["small_train"]


def test_label_map_without_colors_is_not_from_cvat(root):
    write_file(root / "labelmap.txt", "cat\ndog\n")
    write_file(root / "Annotations/a.xml", format_voc_xml("cat"))
    write_file(root / "SegmentationClass/a.png", encode_mask(np.uint8(make_polygon_labels(8))))
    assert read_export(voc, root).ground_truth.classes == voc.VOC_CLASSES
