import numpy as np
import pytest

from wsseg_tf.ops.normalization import compute_top_k_mean, normalize_by_max


def test_normalize_by_max_scales_each_map_and_keeps_zeros():
    maps = np.float32([[[1, 4]], [[5, 10]], [[0, 0]]])
    np.testing.assert_array_equal(normalize_by_max(maps), [[[0.25, 1]], [[0.5, 1]], [[0, 0]]])


@pytest.mark.parametrize(("count", "expected"), [(0, [6, 3]), (2, [4, 1.5]), (9, [3, 0])])
def test_compute_top_k_mean_clips_count(count, expected):
    scores = np.float32([[1, 6, 2], [3, 0, -3]])
    np.testing.assert_allclose(compute_top_k_mean(scores, count), expected)
