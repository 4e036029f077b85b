import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.ops.resizing import compute_scaled_size, crop_and_resize


@pytest.mark.parametrize(("size", "expected"), [((30, 40), [6, 8]), ((1000, 1), [8, 1])])
def test_compute_scaled_size_preserves_aspect_ratio_down_to_one_pixel(size, expected):
    assert compute_scaled_size(tf.zeros([*size, 3]), 8).numpy().tolist() == expected


def test_crop_and_resize_samples_bin_centers():
    coordinates = np.indices((28, 56), np.float32).transpose(1, 2, 0)
    (crop,) = crop_and_resize(coordinates, tf.constant([[0.25, 0.5, 0.5, 1]]), 7).numpy()
    np.testing.assert_allclose(crop[:, 0, 0], np.arange(7, 14), atol=1e-3)
    np.testing.assert_allclose(crop[0, :, 1], np.arange(29.5, 56, 4), atol=1e-3)
