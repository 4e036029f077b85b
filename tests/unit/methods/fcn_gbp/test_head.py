import numpy as np
import tensorflow as tf

from wsseg_tf.methods.fcn_gbp.head import fuse_heatmaps_with_prior


def test_equation_10_matches_a_manual_calculation():
    heatmaps = tf.constant([[[0.9, 0.9, 0.2, 0.5]], [[0.6, 0.6, 0.4, 0.9]]])
    saliency = tf.constant([[1.0, 0.6, 1.0, 0.3]])
    # The products are (0.45, 0.27, 0.1, 0.075) and (0.6, 0.36, 0.4, 0.27).
    scores = fuse_heatmaps_with_prior(heatmaps, tf.constant([0.5, 1.0]), saliency, delta=0.38)
    assert np.argmax(scores, axis=0).tolist() == [[2, 0, 2, 0]]
    np.testing.assert_allclose(scores[:, 0, 0], np.array([0.38, 0.45, 0.6]) / 1.43, rtol=1e-6)
