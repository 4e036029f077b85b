import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.training.losses import (
    IGNORE_TARGET,
    compute_caffe_sigmoid_loss,
    compute_class_weights,
    compute_sigmoid_loss,
    compute_softmax_loss,
)


@pytest.mark.parametrize(("power", "expected"), [(0, [1, 1, 1]), (0.5, [1, 5 / 6, 5 / 3])])
def test_class_weights_are_a_power_of_the_inverse_frequency(power, expected):
    weights = compute_class_weights(np.array([0.8, 0.2]), power)
    np.testing.assert_allclose(weights, expected, rtol=1e-6)


def test_class_weights_are_finite_for_a_class_without_images():
    weights = compute_class_weights(np.array([0.5, 0]), 1)
    assert np.isfinite(weights).all()
    assert weights[1] == 1


def test_softmax_loss_weights_each_pixel_by_its_label():
    labels = np.uint8([0, 1, 1, IGNORE_INDEX])
    total, count = compute_softmax_loss(labels, np.zeros((4, 2), np.float32), np.float32([1, 3]))
    assert (float(total), float(count)) == pytest.approx((7 * np.log(2), 3))


@pytest.mark.parametrize(
    ("compute_loss", "expected_count"),
    [(compute_sigmoid_loss, 3), (compute_caffe_sigmoid_loss, 1.5)],
)
def test_sigmoid_losses_skip_ignored_targets(compute_loss, expected_count):
    total, count = compute_loss(np.int8([[1, 0], [IGNORE_TARGET, 0]]), tf.zeros([2, 2]))
    assert (float(total), float(count)) == pytest.approx((3 * np.log(2), expected_count))
