import cv2
import numpy as np
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

from tests.support.polygons import rasterize_by_truncation, rasterize_with_pycocotools
from wsseg_tf.formats.polygons import simplify_polygon, trace_polygon
from wsseg_tf.formats.regions import find_connected_regions


@given(st.integers(0, 9999), st.sampled_from([0.4, 0.6, 0.8, 0.95]))
def test_polygons_rasterize_to_the_original_mask_including_holes(seed, density):
    labels = np.uint8(np.random.default_rng(seed).random((11, 14)) < density)
    polygons = [trace_polygon(region) for region in find_connected_regions(labels)]
    _, component_count = scipy.ndimage.label(labels, np.ones((3, 3)))
    assert len(polygons) == component_count
    for rasterize in (rasterize_by_truncation, rasterize_with_pycocotools):
        masks = [rasterize(polygon, labels.shape) for polygon in polygons]
        np.testing.assert_array_equal(sum(masks), labels)


@given(st.integers(0, 9999), st.sampled_from([0.5, 1, 3]))
def test_simplified_polygon_has_an_iou_of_at_least_95_percent(seed, sigma):
    noise = np.random.default_rng(seed).standard_normal((50, 70))
    labels = np.uint8(scipy.ndimage.gaussian_filter(noise, sigma) > 0)
    for region in find_connected_regions(labels):
        expected = np.zeros(labels.shape, bool)
        expected[region.slices] = region.mask
        actual = rasterize_with_pycocotools(simplify_polygon(region, labels.shape), labels.shape)
        assert (actual & expected).sum() >= 0.95 * (actual | expected).sum()


def test_simplified_ring_has_few_vertices_and_no_gap():
    labels = cv2.circle(np.zeros((300, 400), np.uint8), (200, 150), 100, 1, thickness=60)
    (region,) = find_connected_regions(labels)
    polygon = simplify_polygon(region, labels.shape)
    assert len(polygon) < len(trace_polygon(region)) / 10
    _, background_count = scipy.ndimage.label(1 - rasterize_with_pycocotools(polygon, labels.shape))
    assert background_count == 2
