import numpy as np
import pytest

from tests.support.exports import (
    format_cvat_image,
    format_cvat_polygon,
    make_polygon_labels,
    read_export,
    write_cvat_xml,
)
from tests.support.images import write_noise_images
from tests.support.raw_datasets import get_tags_by_name, read_all_masks
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.formats import cvat_xml


def read_single_image(directory, children):
    write_noise_images(directory / "images", "a.jpg")
    return read_export(cvat_xml, write_cvat_xml(directory, format_cvat_image("a.jpg", children)))


def test_only_outlined_and_empty_images_have_masks(tmp_path):
    write_noise_images(tmp_path / "images", "a.jpg", "b.jpg", "x/c.jpg", "d.jpg", "unlisted.jpg")
    write_cvat_xml(
        tmp_path,
        format_cvat_image("a.jpg", format_cvat_polygon("cat")),
        format_cvat_image("b.jpg", '<tag label="cat"/>'),
        format_cvat_image("x\\c.jpg", '<polyline label="leash" points="0,0;5,5"/>'),
        format_cvat_image("d.jpg"),
        format_cvat_image("e.jpg"),
    )
    dataset = read_export(cvat_xml, tmp_path)
    expected_tags = {"a.jpg": ["cat"], "b.jpg": ["cat"], "x/c.jpg": ["leash"], "d.jpg": []}
    assert get_tags_by_name(dataset) == expected_tags
    assert read_all_masks(dataset.ground_truth) == {
        "a.jpg": make_polygon_labels(1),
        "d.jpg": make_polygon_labels(0),
    }
    assert dataset.errors == ("e.jpg: no such image.",)
    assert "1 of the images are not in the export" in dataset.notes[0]
    assert "1 of the images have no tag or shape" in dataset.notes[1]


def test_box_rotates_about_its_center(tmp_path):
    box = '<box label="cat" xtl="3" ytl="3" xbr="9" ybr="5" rotation="90"/>'
    dataset = read_single_image(tmp_path, box)
    assert dataset.ground_truth is None
    assert dataset.boxes["a.jpg"]()[0].xyxy == pytest.approx((5, 1, 7, 7))


def test_ellipse_rotates_clockwise(tmp_path):
    ellipse = '<ellipse label="cat" cx="4" cy="4" rx="3" ry="0.5" rotation="45"/>'
    mask = read_single_image(tmp_path, ellipse).ground_truth.masks["a.jpg"]()
    assert np.argwhere(mask).tolist() == [[2, 2], [3, 3], [4, 4], [5, 5]]


def test_mask_runs_are_row_major_inside_their_box(tmp_path):
    element = '<mask label="cat" rle="1, 3, 2" left="4" top="1" width="3" height="2"/>'
    dataset = read_single_image(tmp_path, element)
    mask = dataset.ground_truth.masks["a.jpg"]()
    assert np.argwhere(mask).tolist() == [[1, 5], [1, 6], [2, 4]]
    assert dataset.boxes["a.jpg"]() == [Box("cat", (4, 1, 7, 3))]
    dataset = read_single_image(tmp_path, element.replace("1, 3, 2", "1, 3"))
    with pytest.raises(DatasetError, match=r"a.jpg.*does not fill"):
        dataset.ground_truth.masks["a.jpg"]()


def test_subsets_of_a_project_are_splits(tmp_path):
    write_noise_images(tmp_path / "images", "Train/a.jpg", "night/a.jpg")
    write_cvat_xml(
        tmp_path,
        format_cvat_image("a.jpg", '<tag label="cat"/>', 'subset="Train"'),
        format_cvat_image("a.jpg", '<tag label="dog"/>', 'subset="night"'),
    )
    assert cvat_xml.FORMAT.list_splits(tmp_path) == ["Train", "night"]
    assert get_tags_by_name(read_export(cvat_xml, tmp_path, split="train")) == {"a.jpg": ["cat"]}
    assert get_tags_by_name(read_export(cvat_xml, tmp_path, split="night")) == {"a.jpg": ["dog"]}
    with pytest.raises(DatasetError, match="--split"):
        read_export(cvat_xml, tmp_path)


@pytest.mark.parametrize(
    ("children", "message"),
    [("<tag/>", "'label' is missing"), ('<star label="cat"/>', "unknown shape <star>")],
)
def test_invalid_element_is_an_error_of_its_image(tmp_path, children, message):
    dataset = read_single_image(tmp_path, children)
    assert not dataset.images
    assert message in dataset.errors[0]


def test_export_for_video_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="CVAT for images"):
        read_export(cvat_xml, write_cvat_xml(tmp_path, '<track label="cat"/>'))
