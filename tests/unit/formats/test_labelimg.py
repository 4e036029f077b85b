import pytest

from tests.support.exports import format_voc_xml, read_export, write_rotated_image
from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.formats import labelimg


@pytest.mark.parametrize(
    ("image_directory", "xml_directory"), [(".", "."), ("images", "annotations"), ("raw", "done")]
)
def test_xml_is_beside_the_images_or_in_its_own_directory(tmp_path, image_directory, xml_directory):
    write_noise_images(tmp_path / image_directory, "a.jpg", "b.jpg", "c.jpg")
    xml = format_voc_xml("cat", file_name="old name.jpg")
    write_file(tmp_path / xml_directory / "a.xml", xml.encode("utf-16"))
    write_file(tmp_path / xml_directory / "b.XML", format_voc_xml())
    dataset = read_export(labelimg, tmp_path)
    assert [image.tags for image in dataset.images] == [("cat",), ()]
    assert dataset.boxes[dataset.images[0].name]() == [Box("cat", (3, 2, 9, 4))]
    assert dataset.ground_truth is None
    assert "1 of the images have not been annotated" in dataset.notes[0]


def test_image_root_names_the_images_of_an_xml_directory(tmp_path):
    write_noise_images(tmp_path / "raw", "a.jpg")
    write_file(tmp_path / "done/a.xml", format_voc_xml("cat"))
    write_file(tmp_path / "done/b.xml", format_voc_xml("dog"))
    with pytest.raises(DatasetError, match="`image_root`"):
        read_export(labelimg, tmp_path / "done")
    dataset = read_export(labelimg, tmp_path / "done", image_root=tmp_path / "raw")
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat"]}
    assert dataset.errors == ("b.xml: no such image.",)


@pytest.mark.parametrize(
    ("image_path", "xml_path", "expected_name"),
    [
        ("{}/a.jpg", "{}/a.xml", "valid/a.jpg"),
        ("images/{}/a.jpg", "annotations/{}/a.xml", "valid/a.jpg"),
        ("{}/images/a.jpg", "{}/annotations/a.xml", "valid/images/a.jpg"),
    ],
)
def test_split_directories_are_splits(tmp_path, image_path, xml_path, expected_name):
    for split, class_name in [("train", "cat"), ("valid", "dog")]:
        write_noise_images(tmp_path, image_path.format(split))
        write_file(tmp_path / xml_path.format(split), format_voc_xml(class_name))
    assert labelimg.FORMAT.list_splits(tmp_path) == ["train", "valid"]
    dataset = read_export(labelimg, tmp_path, split="val")
    assert (get_tags_by_name(dataset), dataset.errors) == ({expected_name: ["dog"]}, ())
    with pytest.raises(DatasetError, match="--split"):
        read_export(labelimg, tmp_path)


def test_size_before_exif_rotation_raises_when_boxes_are_read(tmp_path):
    write_rotated_image(tmp_path / "a.jpg")
    write_file(tmp_path / "a.xml", format_voc_xml("cat"))
    read_boxes = read_export(labelimg, tmp_path).boxes["a.jpg"]
    with pytest.raises(DatasetError, match="EXIF"):
        read_boxes()


@pytest.mark.parametrize(
    ("image_names", "xml_name", "xml"),
    [
        (["cats/a.jpg", "dogs/b.jpg"], "cats/a.xml", format_voc_xml("cat")),
        (["VOC2012/JPEGImages/a.jpg"], "VOC2012/Annotations/a.xml", format_voc_xml("cat")),
        (["a.jpg"], "a.xml", "<PAMDataset><annotation/></PAMDataset>"),
        (["a.jpg"], "annotations.xml", "<annotations><image/></annotations>"),
    ],
    ids=["class directories", "VOCdevkit", "other XML", "CVAT"],
)
def test_other_layouts_are_not_detected(tmp_path, image_names, xml_name, xml):
    write_noise_images(tmp_path, *image_names)
    write_file(tmp_path / xml_name, xml)
    assert not labelimg.FORMAT.detect(tmp_path)
