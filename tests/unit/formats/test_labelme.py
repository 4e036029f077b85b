import base64

import numpy as np
import pytest

from tests.support.exports import (
    make_labelme_shape,
    make_polygon_labels,
    read_export,
    write_labelme_file,
    write_rotated_image,
)
from tests.support.files import write_file
from tests.support.images import encode_image, write_noise_images
from tests.support.raw_datasets import get_tags_by_name, read_all_masks
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.formats import labelme


@pytest.fixture
def root(tmp_path):
    write_noise_images(tmp_path, "a.jpg", "b.jpg")
    write_labelme_file(tmp_path / "a.json", make_labelme_shape("cat"))
    return tmp_path


def read_second_mask(root, *shapes, **fields):
    write_labelme_file(root / "b.json", *shapes, **fields)
    return read_export(labelme, root).ground_truth.masks["b.jpg"]()


def test_image_without_json_is_left_out_only_if_tags_are_needed(root):
    write_file(root / "settings.json", "{}")
    dataset = read_export(labelme, root)
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat"]}
    assert dataset.notes == ("1 of the images have not been annotated yet, and are not used.",)
    dataset = read_export(labelme, root, needs_tags=False)
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat"], "b.jpg": []}
    assert read_all_masks(dataset.ground_truth) == {"a.jpg": make_polygon_labels(1)}


@pytest.mark.parametrize(
    ("shapes", "flags"),
    [
        ([], {"dog": True, "owl": False}),
        ([make_labelme_shape("dog", "rectangle", [[9, 4], [3, 2]])], {}),
        ([make_labelme_shape("dog", "oriented_rectangle")], {}),
        ([make_labelme_shape("dog", "point", [[1, 1]])], {}),
        ([make_labelme_shape("dog", "linestrip")], {}),
        ([make_labelme_shape("dog", "polygon", [[1, 1], [5, 5]])], {}),
    ],
)
def test_flag_box_point_or_line_gives_a_tag_but_no_mask(root, shapes, flags):
    write_labelme_file(root / "b.json", *shapes, flags=flags)
    dataset = read_export(labelme, root)
    assert get_tags_by_name(dataset)["b.jpg"] == ["dog"]
    assert list(dataset.ground_truth.masks) == ["a.jpg"]


def test_flag_without_a_shape_prevents_a_mask_only_if_other_images_draw_its_class(root):
    assert read_second_mask(root, make_labelme_shape("dog"), flags={"night": True}).any()
    write_labelme_file(root / "b.json", make_labelme_shape("dog"), flags={"cat": True})
    assert list(read_export(labelme, root).ground_truth.masks) == ["a.jpg"]


def test_circle_is_a_center_and_a_point_on_it(root):
    mask = read_second_mask(root, make_labelme_shape("cat", "circle", [[6, 4], [6, 1]]))
    y, x = np.indices((8, 12)) + 0.5
    np.testing.assert_array_equal(mask, np.hypot(x - 6, y - 4) < 3)


def test_mask_shape_is_a_png_at_its_first_point(root):
    png = base64.b64encode(encode_image(np.ones((2, 6), np.uint8))).decode()
    shape = make_labelme_shape("cat", "mask", [[3, 2], [8, 3]], mask=png)
    assert read_second_mask(root, shape).tolist() == make_polygon_labels(1)


def test_reserved_labels_are_not_classes(root):
    shapes = [
        make_labelme_shape("cat", points=[[0, 0], [12, 0], [12, 8], [0, 8]]),
        make_labelme_shape("_background_"),
        make_labelme_shape("__ignore__", "rectangle", [[0, 0], [1, 1]]),
    ]
    expected = make_polygon_labels(0, fill_label=1)
    expected[0][0] = 255
    assert read_second_mask(root, *shapes).tolist() == expected
    assert get_tags_by_name(read_export(labelme, root))["b.jpg"] == ["cat"]


def test_shapes_of_one_group_have_one_box(root):
    part = make_labelme_shape("cat", "rectangle", [[0, 0], [1, 1]], group_id=0)
    shapes = [part, make_labelme_shape("cat", group_id=0), make_labelme_shape("cat")]
    write_labelme_file(root / "b.json", *shapes)
    boxes = read_export(labelme, root).boxes["b.jpg"]()
    assert boxes == [Box("cat", (0, 0, 9, 4)), Box("cat", (3, 2, 9, 4))]


def test_stated_size_must_be_the_displayed_size(root):
    with pytest.raises(DatasetError, match="12 x 8, but its annotation states 24 x 8"):
        read_second_mask(root, make_labelme_shape("cat"), imageWidth=24)
    write_rotated_image(root / "b.jpg")
    with pytest.raises(DatasetError, match="before EXIF rotation"):
        read_second_mask(root, make_labelme_shape("cat"))
    mask = read_second_mask(root, make_labelme_shape("cat"), imageWidth=8, imageHeight=12)
    assert mask.shape == (12, 8)


def test_stated_image_path_is_used_if_no_image_has_the_name_of_the_json(root):
    write_labelme_file(root / "a.json", make_labelme_shape("cat"), imagePath="b.jpg")
    write_labelme_file(root / "x.json", make_labelme_shape("dog"), imagePath="..\\old\\b.jpg")
    assert get_tags_by_name(read_export(labelme, root)) == {"a.jpg": ["cat"], "b.jpg": ["dog"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ('{"shapes": [{"label": "cat"}]}', "'points' is missing"),
        ('{"shapes": [{"label": null, "points": []}]}', "not a class name"),
        ('{"shapes": [{"label": "a", "points": [], "shape_type": "x"}]}', "shape_type 'x'"),
        ('{"shapes": [], "flags": {"cat": "false"}}', "not true or false"),
    ],
)
def test_invalid_json_is_an_error_of_its_image(root, content, message):
    write_file(root / "b.json", content)
    dataset = read_export(labelme, root)
    assert list(get_tags_by_name(dataset)) == ["a.jpg"]
    assert dataset.errors[0].startswith("b.json: ")
    assert message in dataset.errors[0]
