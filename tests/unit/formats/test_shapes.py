import numpy as np
import pycocotools.mask
import pytest
import scipy.ndimage
from PIL import Image, ImageDraw

from wsseg_tf.formats.shapes import (
    Bitmap,
    Polygon,
    compute_box_vertices,
    compute_ellipse_vertices,
    make_polygon,
    rasterize_shapes,
    rotate_vertices,
)

SIZE = (60, 80)


def rasterize_polygon(vertices, size=SIZE):
    return rasterize_shapes([(1, Polygon(np.array(vertices, float)))], size) == 1


def find_boundary(mask):
    dilated = scipy.ndimage.maximum_filter(mask, 3)
    return dilated != scipy.ndimage.minimum_filter(mask, 3)


def make_star_polygon(seed):
    """Some of its vertices lie outside the image."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False) + rng.uniform(0, 0.5, 9)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return directions * rng.uniform(20, 45, (9, 1)) + (40, 30)


def test_polygon_covers_the_pixels_whose_centers_are_inside():
    mask = rasterize_polygon([[0, 0], [4.2, 0], [0, 4.2]], (4, 5))
    assert mask.astype(int).tolist() == [
        [1, 1, 1, 1, 0],
        [1, 1, 1, 0, 0],
        [1, 1, 0, 0, 0],
        [1, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize("seed", range(10))
def test_polygon_agrees_with_pycocotools(seed):
    vertices = make_star_polygon(seed)
    (rle,) = pycocotools.mask.frPyObjects([vertices.ravel().tolist()], *SIZE)
    expected = pycocotools.mask.decode(rle) == 1
    differences = rasterize_polygon(vertices) != expected
    # pycocotools rounds the edges to a fifth of a pixel.
    assert differences.sum() < 0.01 * expected.sum()
    assert not differences[1:-1, 1:-1][~find_boundary(expected)[1:-1, 1:-1]].any()


@pytest.mark.parametrize("seed", range(10))
def test_polygon_agrees_with_supersampled_pillow(seed):
    vertices = make_star_polygon(seed)
    image = Image.new("1", (SIZE[1] * 31, SIZE[0] * 31))
    ImageDraw.Draw(image).polygon((vertices * 31).ravel().tolist(), fill=1)
    expected = np.asarray(image)[15::31, 15::31]
    assert (rasterize_polygon(vertices) != expected).sum() < 0.003 * expected.sum()


def test_rotated_ellipse_agrees_with_its_equation():
    center = np.array([40.3, 29.1])
    vertices = rotate_vertices(compute_ellipse_vertices(center, [30, 10]), 30, center)
    y, x = np.indices(SIZE) + 0.5 - center[::-1, None, None]
    major = x * np.cos(np.pi / 6) + y * np.sin(np.pi / 6)
    minor = y * np.cos(np.pi / 6) - x * np.sin(np.pi / 6)
    expected = (major / 30) ** 2 + (minor / 10) ** 2 < 1
    assert (rasterize_polygon(vertices) != expected).sum() <= 1


@pytest.mark.parametrize("order", [1, -1])
def test_smaller_shape_is_in_front(order):
    geometries = [
        (1, Polygon(compute_box_vertices(0, 0, 3, 1))),
        (2, Bitmap(np.array([[True]]).copy, left=1)),
    ]
    assert rasterize_shapes(geometries[::order], (1, 4), 9).tolist() == [[1, 2, 1, 9]]


@pytest.mark.parametrize(
    ("top", "left", "expected"),
    [(-1, -1, [[1, 0], [0, 0]]), (1, 1, [[0, 0], [0, 1]]), (3, 0, [[0, 0], [0, 0]])],
)
def test_bitmap_is_clipped_to_the_image(top, left, expected):
    bitmap = Bitmap(np.ones((2, 2), bool).copy, top, left)
    assert rasterize_shapes([(1, bitmap)], (2, 2)).tolist() == expected


def test_polygon_may_extend_far_outside_the_image():
    assert rasterize_polygon(compute_box_vertices(-1e8, -1e8, 1e8, 1e8)).all()
    assert not rasterize_polygon(compute_box_vertices(-9, -9, -1, -1)).any()


@pytest.mark.parametrize("points", [[], [1, 2, 3], [[0, 0], [1, np.nan], [2, 0]], [[1e300, 0]]])
def test_invalid_points_are_rejected(points):
    with pytest.raises(ValueError, match="coordinate"):
        make_polygon(points)
