import numpy as np
import pytest

from wsseg_tf.datasets.images import decode_image
from wsseg_tf.reporting.explanation_sheet import (
    draw_explanation_sheet,
    format_class_caption,
    select_top_classes,
)

PRESENCE = np.array([0.1, 0.9, 0.2, 0.3, 0.8, 0.0, 0.4])
MARGIN = 8
COLUMN_WIDTH = 256 + MARGIN
# A heading, a caption and a margin.
ROW_PADDING = 20 + 20 + MARGIN


def make_labels(areas):
    """Returns a mask with 9 background pixels and `areas[index]` pixels of label `index + 1`."""
    return np.arange(len(areas) + 1, dtype=np.uint8).repeat([9, *areas])[None]


@pytest.mark.parametrize(
    ("areas", "expected"),
    [
        ([0, 0, 5, 0, 0, 0, 0], [3, 2, 5]),
        ([0, 1, 2, 3, 4, 5, 6], [7, 6, 5, 4, 3]),
        ([1, 1, 0, 1, 0, 2, 0], [6, 2, 4, 1]),
        ([0, 0, 0, 0, 0, 0, 0], [2, 5, 7]),
    ],
)
def test_select_top_classes_ranks_by_area_and_then_presence(areas, expected):
    assert select_top_classes(make_labels(areas), PRESENCE) == expected


def test_select_top_classes_with_a_single_class():
    assert select_top_classes(make_labels([0]), np.array([0.5])) == [1]


def test_caption_has_the_name_and_the_index():
    assert format_class_caption(["background", "cat"], 1) == "cat [1]"


def crop_tile(sheet, row_index, column_index, tile_height):
    top = MARGIN + 20 + row_index * (tile_height + ROW_PADDING)
    left = MARGIN + column_index * COLUMN_WIDTH
    return sheet[top : top + tile_height, left : left + 256].astype(int)


def test_sheet_shows_the_image_each_mask_and_each_heatmap():
    image = np.full((32, 64, 3), 100, np.uint8)
    labels = np.uint8([[1, 2]]).repeat(32, 0).repeat(32, 1)
    maps = {"CAMs": [("ramp", np.float32([[0, 1]])), ("clipped", np.float32([[7]]))]}
    png = draw_explanation_sheet(image, labels, PRESENCE, {2: "dog [2]", 1: "cat [1]"}, maps)
    sheet = decode_image(png)
    assert sheet.shape == (2 * (128 + ROW_PADDING) + MARGIN, 3 * COLUMN_WIDTH + MARGIN, 3)
    assert (crop_tile(sheet, 0, 0, 128) == 100).all()
    for column_index, label in ((1, 2), (2, 1)):
        is_pink = crop_tile(sheet, 0, column_index, 128) @ [1, -1, 0] > 60
        np.testing.assert_array_equal(is_pink[::4, ::4], labels == label)

    ramp = crop_tile(sheet, 1, 0, 128)
    assert ramp[0, 0].max() < 30
    red, green, blue = ramp[0, -1]
    assert min(red, green) > 200 > blue
    assert (crop_tile(sheet, 1, 1, 128) == ramp[0, -1]).all()
    assert (crop_tile(sheet, 1, 2, 128) == 255).all()


@pytest.mark.parametrize(("shape", "tile_height"), [((1, 1), 256), ((1, 999), 1), ((999, 1), 256)])
def test_extreme_shapes_are_drawn(shape, tile_height):
    image = np.zeros((*shape, 3), np.uint8)
    png = draw_explanation_sheet(image, np.ones(shape, np.uint8), PRESENCE, {1: "猫 [1]"}, {})
    assert len(decode_image(png)) == tile_height + ROW_PADDING + MARGIN
