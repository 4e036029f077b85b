import cv2
import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

from tests.support.images import draw_squares, make_noise_image
from wsseg_tf.ops.superpixels import SuperpixelPool, compute_slic_superpixels, find_shared_borders


def test_slic_approximates_count_and_follows_edges():
    image, labels = draw_squares(0, ["red"])
    image = cv2.resize(image, (500, 375), interpolation=cv2.INTER_NEAREST)
    labels = cv2.resize(labels, (500, 375), interpolation=cv2.INTER_NEAREST)
    superpixels = compute_slic_superpixels(image, 500, 15)
    assert np.unique(superpixels).tolist() == list(range(superpixels.max() + 1))
    assert 400 < superpixels.max() < 600
    is_foreground = SuperpixelPool(superpixels)(labels[..., None])[:, 0] > 0.5
    assert (is_foreground[superpixels] == (labels > 0)).mean() > 0.995


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (300, 3), (9, 9)])
def test_slic_accepts_any_size(size):
    assert compute_slic_superpixels(make_noise_image(0, *size), 500, 15).shape == size


def test_find_shared_borders_returns_pairs_and_lengths():
    pairs, lengths = find_shared_borders(np.array([[0, 0, 1], [0, 0, 1], [2, 2, 1]]))
    assert pairs.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert lengths.tolist() == [2, 2, 1]


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.integers(1, 17))
def test_superpixel_pool_matches_upsampling_then_averaging(seed, rows, columns):
    rng = np.random.default_rng(seed)
    superpixels = rng.permutation(np.arange(12 * 17) % 9).reshape(12, 17)
    maps = rng.random((rows, columns, 2))
    upsampled = scipy.ndimage.zoom(
        maps, (12 / rows, 17 / columns, 1), order=1, mode="nearest", grid_mode=True
    )
    expected = [upsampled[superpixels == index].mean(axis=0) for index in range(9)]
    np.testing.assert_allclose(SuperpixelPool(superpixels)(maps), expected, atol=1e-5)
