import numpy as np

from wsseg_tf.methods.feedback.mlp.layers import pool_proposal_features


def test_pooling_gives_the_mean_inside_and_the_mean_of_adjacent_superpixels():
    patch_tokens = np.float32([[[1], [3], [10], [100]]])
    members = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 1]], bool)
    pooled = pool_proposal_features(patch_tokens, np.int32([[0, 0, 1, 2]]), members)
    np.testing.assert_allclose(pooled, [[2, 10], [10, 104 / 3], [28.5, 0]], rtol=1e-6)
