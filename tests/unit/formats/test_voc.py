import numpy as np
import pytest

from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.masks import encode_mask
from wsseg_tf.formats.data_source import DataSource


@pytest.fixture
def voc_root(tmp_path):
    write_noise_images(tmp_path / "JPEGImages", "a.jpg", "b.jpg")
    write_file(
        tmp_path / "Annotations" / "a.xml",
        "<annotation><object><name>person</name><part><name>hand</name></part></object>"
        "<object><name>cat</name><difficult>1</difficult></object></annotation>",
    )
    write_file(tmp_path / "ImageSets/Segmentation/train.txt", "a\r\n\r\n")
    write_file(tmp_path / "ImageSets/Segmentation/val.txt", "b\n")
    write_file(tmp_path / "SegmentationClass/a.png", encode_mask(np.full((8, 12), 8, np.uint8)))
    return tmp_path


def test_tags_include_difficult_objects_but_not_parts(voc_root):
    dataset = DataSource(voc_root, "train").read()
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat", "person"]}
    label = dataset.ground_truth.masks["a.jpg"]()[0, 0]
    assert dataset.ground_truth.classes[label] == "cat"


@pytest.mark.parametrize(("split", "message"), [(None, "train, val.*`split`"), ("vall", "'val'")])
def test_split_must_name_an_existing_list(voc_root, split, message):
    with pytest.raises(ParameterError, match=message):
        DataSource(voc_root, split).read()


def test_xml_is_required_only_for_tags(voc_root):
    source = DataSource(voc_root, "val")
    assert "b.xml: no such file" in source.read().errors[0]
    assert get_tags_by_name(source.read(needs_tags=False)) == {"b.jpg": []}


def test_image_list_may_have_deeplab_paths(voc_root):
    (voc_root / "SegmentationClass").rename(voc_root / "SegmentationClassAug")
    line = "/JPEGImages/a.jpg /SegmentationClassAug/a.png"
    write_file(voc_root / "ImageSets/Segmentation/aug.txt", line)
    dataset = DataSource(voc_root, "aug").read()
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat", "person"]}
    assert dataset.ground_truth.masks["a.jpg"]()[0, 0] == 8


def test_xml_may_have_a_namespace_and_uppercase_elements(voc_root):
    xml = '<Annotation xmlns="urn:x"><Object><Name>cow</Name></Object></Annotation>'
    write_file(voc_root / "Annotations" / "b.xml", xml)
    assert get_tags_by_name(DataSource(voc_root, "val").read()) == {"b.jpg": ["cow"]}


@pytest.mark.parametrize(
    ("xml", "message"),
    [("<svg/>", "not VOC's XML"), ('<?xml version="1.0" encoding="ANSI"?><a/>', "not valid XML")],
)
def test_other_xml_is_an_error_and_not_an_image_without_objects(voc_root, xml, message):
    write_file(voc_root / "Annotations" / "b.xml", xml)
    assert f"b.xml: {message}" in DataSource(voc_root, "val").read().errors[0]


def test_images_with_the_same_stem_do_not_share_a_mask(voc_root):
    write_noise_images(voc_root / "JPEGImages", "a.png")
    write_file(voc_root / "ImageSets/Segmentation/train.txt", "a.jpg\na.png\n")
    assert DataSource(voc_root, "train").read().ground_truth is None


def test_boxes_are_converted_from_inclusive_one_based_indices(voc_root):
    bndbox = "<bndbox><xmin>3</xmin><ymin>2</ymin><xmax>4</xmax><ymax>2</ymax></bndbox>"
    write_file(
        voc_root / "Annotations" / "b.xml",
        f"<annotation><object><name>cat</name>{bndbox}</object>"
        f"<object><name>dog</name><difficult>1</difficult>{bndbox}</object></annotation>",
    )
    assert DataSource(voc_root, "val").read().boxes["b.jpg"]() == [
        Box("cat", (2, 1, 4, 2)),
        Box("dog", (2, 1, 4, 2), difficult=True),
    ]


def test_object_without_a_box_raises_when_boxes_are_read(voc_root):
    read_boxes = DataSource(voc_root, "train").read().boxes["a.jpg"]
    with pytest.raises(DatasetError, match="'person' has no complete bndbox"):
        read_boxes()
