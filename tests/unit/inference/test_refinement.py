import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.config.base import CrfSettings
from wsseg_tf.inference.refinement import refine_probabilities

SETTINGS = CrfSettings(
    engine="tensorflow",
    least_peak=0.2,
    passes=5,
    long_side=64,
    colour_weight=4,
    colour_reach=0.3,
    colour_sigma=8,
    smooth_weight=2,
    smooth_reach=0.04,
)


def make_uniform_maps(distribution):
    return tf.ones([3, 2, 2]) * tf.constant(distribution)[:, None, None]


@pytest.mark.parametrize("size", [(1, 1), (8, 2000), (300, 200)])
@pytest.mark.parametrize("distribution", [[0.05, 0, 0.95], [0.3, 0, 0.7]])
def test_refinement_preserves_label_indices_and_image_size(size, distribution):
    image = tf.zeros([*size, 3], tf.uint8)
    labels, confidence = refine_probabilities(make_uniform_maps(distribution), image, SETTINGS)
    np.testing.assert_array_equal(labels, np.full(size, 2))
    assert 0.7 < np.min(confidence) <= np.max(confidence) <= 1 + 1e-6


@pytest.mark.parametrize("changes", [{"passes": 0}, {"least_peak": 0.9}], ids=str)
def test_without_iterations_or_a_second_candidate_probabilities_are_only_upsampled(changes):
    probabilities = make_uniform_maps([0.3, 0.6, 0.1])
    image = tf.zeros([5, 7, 3], tf.uint8)
    labels, confidence = refine_probabilities(
        probabilities, image, SETTINGS.model_copy(update=changes)
    )
    np.testing.assert_array_equal(labels, np.ones((5, 7), np.uint8), strict=True)
    np.testing.assert_allclose(confidence, 0.6, rtol=1e-6)
