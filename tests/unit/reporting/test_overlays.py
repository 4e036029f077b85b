import numpy as np

from tests.support.images import encode_image
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.reporting.overlays import (
    FOREGROUND_COLOR,
    HIGHLIGHT_COLOR,
    draw_overlay,
    encode_overlay_thumbnail,
)

# Resized to the image, each label covers 10 columns.
LABELS = np.uint8([[0, 1, 2]])


def test_regions_are_blended_and_outlined():
    image = np.full((10, 30, 3), 100, np.uint8)
    row = draw_overlay(image, LABELS, highlighted_label=2)[5]
    assert (row[:10] == 100).all()
    assert tuple(row[10]) == tuple(row[19]) == FOREGROUND_COLOR
    assert tuple(row[20]) == HIGHLIGHT_COLOR
    np.testing.assert_allclose(row[25], 55 + 0.45 * np.array(HIGHLIGHT_COLOR), atol=1)
    assert (image == 100).all()


def test_without_a_highlighted_label_all_classes_have_one_color():
    row = draw_overlay(np.zeros((10, 30, 3), np.uint8), LABELS, highlighted_label=None)[5]
    assert row[15].any()
    np.testing.assert_array_equal(row[15], row[25])


def test_background_is_desaturated():
    image = np.full((10, 30, 3), (200, 0, 0), np.uint8)
    assert np.ptp(draw_overlay(image, LABELS, highlighted_label=1)[5, 5]) == 50


def test_thumbnail_is_a_small_jpeg():
    jpeg = encode_overlay_thumbnail(encode_image(np.zeros((200, 600, 3), np.uint8)), LABELS, 1)
    assert jpeg.startswith(b"\xff\xd8")
    assert decode_image(jpeg).shape == (100, 300, 3)
