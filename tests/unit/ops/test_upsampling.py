import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.ops.upsampling import upsample_argmax


@pytest.mark.parametrize("size", [(3, 5), (1, 600_000), (1201, 1000)])
def test_upsample_argmax_matches_resize_then_argmax(size):
    maps = np.random.default_rng(0).random((7, 9, 3), np.float32)
    labels = np.uint8([0, 4, 9])
    resized = tf.image.resize(maps, size).numpy()
    best_labels, max_values = upsample_argmax(
        tf.transpose(maps, [2, 0, 1]), tf.constant(labels), tf.constant(size)
    )
    np.testing.assert_allclose(max_values, resized.max(axis=-1), atol=1e-5)
    assert np.mean(best_labels == labels[resized.argmax(axis=-1)]) > 0.9999
