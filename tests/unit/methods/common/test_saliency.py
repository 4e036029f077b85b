import cv2
import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.methods.common.saliency import (
    ActivationRecorder,
    combine_saliency,
    compute_layer_saliency,
)


@pytest.mark.parametrize(("is_guided", "expected"), [(False, [-1, 2, 0, -5]), (True, [2, 2, 0, 0])])
def test_gradients_match_a_manual_calculation(is_guided, expected):
    """The hidden units' inputs are (2, 2, -2), and their outputs' gradients are (2, -3, 5).

    The third unit is inactive, and guidance zeroes the second gradient. Backpropagating (2, -3, 0)
    or (2, 0, 0) through the weights gives (-1, 2, 2, -5) or (2, 2, 2, -2). The third input is
    inactive, and guidance zeroes the fourth gradient.
    """
    weights = tf.constant([[1.0, 1, 0], [1, 0, -1], [1, 0, 1], [-1, 1, 0]])
    with tf.GradientTape() as tape:
        recorder = ActivationRecorder(tape, ["input"], is_guided)
        inputs = recorder.record_output("input", tf.constant([[1.0, 2, -4, 1]]))
        hidden = recorder("second", recorder("first", inputs) @ weights)
        score = hidden @ tf.constant([[2.0], [-3], [5]])
    np.testing.assert_allclose(tape.gradient(score, inputs)[0], expected)


def test_equations_4_and_5_match_a_manual_calculation():
    gradients = tf.constant([[[[4.0, 0], [0, -2]]]])
    # The upsampled channels are (4, 3, 1, 0) and (0, -0.5, -1.5, -2).
    exact = compute_layer_saliency(gradients, tf.constant([1, 4]), upsample_first=True)
    np.testing.assert_allclose(exact, [[1, 3 / 4, 1.5 / 4, 2 / 4]])
    approximate = compute_layer_saliency(gradients, tf.constant([1, 4]), upsample_first=False)
    np.testing.assert_allclose(approximate, [[1, 3.5 / 4, 2.5 / 4, 2 / 4]])
    combined = combine_saliency([exact, tf.zeros([1, 4])], alpha=2)
    np.testing.assert_allclose(combined, np.tanh([[2, 1.5, 0.75, 1]]) / 2, rtol=1e-6)


def test_grouped_upsampling_gives_the_maximum_over_all_channels():
    gradients = np.random.default_rng(0).normal(size=(5, 7, 96)).astype(np.float32)
    expected = np.abs(cv2.resize(gradients, (28, 20))).max(axis=-1)
    actual = compute_layer_saliency(gradients[None], tf.constant([20, 28]), upsample_first=True)
    np.testing.assert_allclose(actual, expected / expected.max(), atol=1e-5)
