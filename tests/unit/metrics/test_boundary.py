import numpy as np
import pytest

from wsseg_tf.metrics.boundary import compute_boundary_mask


@pytest.mark.parametrize("label", [0, 254])
@pytest.mark.parametrize(("shape", "radius"), [((5, 5), 1), ((60, 80), 2), ((300, 400), 10)])
def test_uniform_mask_has_a_boundary_of_two_percent_of_the_diagonal(label, shape, radius):
    expected = np.ones(shape, bool)
    expected[radius:-radius, radius:-radius] = False
    actual = compute_boundary_mask(np.full(shape, label, np.uint8), np.ones(shape, bool))
    np.testing.assert_array_equal(actual, expected)


def test_boundary_lies_on_both_sides_of_an_edge_but_ignored_pixels_create_none():
    labels = np.uint8([[0, 0, 0, 1, 1, 1, 255, 1, 1]] * 3)
    boundary_mask = compute_boundary_mask(labels, labels != 255)
    assert np.flatnonzero(boundary_mask[1]).tolist() == [0, 2, 3, 8]
