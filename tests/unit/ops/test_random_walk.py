import numpy as np

from wsseg_tf.config.mlp_feedback import RandomWalkSettings
from wsseg_tf.ops.random_walk import RandomWalk


def test_values_propagate_only_between_similar_patches():
    patch_tokens = np.float32([[[1, 0], [0, 1], [2, 0]]])
    walk = RandomWalk(patch_tokens, RandomWalkSettings(temperature=0.05, nearness=0, steps=1))
    propagated = walk.propagate(np.float32([[[1, 0, 0]]]), steps=1)
    np.testing.assert_allclose(propagated, [[[0.5, 0, 0.5]]], atol=1e-6)


def test_identical_patches_are_weighted_by_distance():
    positions = np.indices((3, 8)).reshape(2, -1).T
    squared_distances = ((positions[:, None] - positions) ** 2).sum(axis=-1)
    weights = np.exp(3 * np.exp(-squared_distances / 2) * (squared_distances > 0))
    values = np.random.default_rng(0).random(24, np.float32)

    settings = RandomWalkSettings(temperature=0.1, nearness=3, steps=1)
    walk = RandomWalk(np.ones((3, 8, 2), np.float32), settings)
    propagated = walk.propagate(values.reshape(1, 3, 8), steps=1)
    expected = weights @ values / weights.sum(axis=1)
    np.testing.assert_allclose(np.ravel(propagated), expected, atol=1e-5)
