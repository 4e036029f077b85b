"""Krähenbühl and Koltun's fully connected CRF, in stock TensorFlow ops."""

import tensorflow as tf

from wsseg_tf.config.base import CrfSettings
from wsseg_tf.ops.bilateral_grid import BilateralGrid

# Added to each probability, so that the unary term is finite.
PROBABILITY_EPSILON = 1e-4
# The smoothness kernel is 0 beyond this, because denormal numbers are slow.
_KERNEL_RADIUS_IN_SIGMAS = 6


def apply_dense_crf(probabilities: tf.Tensor, image: tf.Tensor, settings: CrfSettings) -> tf.Tensor:
    """Runs mean-field inference with a Potts model, an appearance kernel and a smoothness kernel.

    Args:
        probabilities: float32 [labels, height, width].
        image: float32 [height, width, 3] in 0..255.
        settings: `colour_reach` and `smooth_reach` are the kernels' spatial standard deviations, as
            fractions of the long side. `passes` is the number of iterations.

    Returns:
        The marginals, float32 [labels, height, width].
    """
    shape = tf.shape(probabilities)
    long_side = tf.cast(tf.reduce_max(shape[1:]), tf.float32)
    grid = BilateralGrid(image, settings.colour_reach * long_side, settings.colour_sigma)
    vertical_blur = _build_blur_matrix(shape[1], settings.smooth_reach * long_side)
    horizontal_blur = _build_blur_matrix(shape[2], settings.smooth_reach * long_side)

    unary = tf.math.log(probabilities + PROBABILITY_EPSILON)
    marginals = _apply_softmax(unary)
    for _ in range(settings.passes):
        # Softmax is shift-invariant, so filtering the differences from label 0 saves a channel.
        differences = marginals[1:] - marginals[:1]
        appearance = grid.filter_values(tf.reshape(differences, [shape[0] - 1, -1]))
        message = settings.colour_weight * tf.reshape(appearance, tf.shape(differences))
        if settings.smooth_weight:
            message += settings.smooth_weight * (vertical_blur @ (differences @ horizontal_blur))
        marginals = _apply_softmax(tf.concat([unary[:1], unary[1:] + message], axis=0))
    return marginals


def _build_blur_matrix(length: tf.Tensor, sigma: tf.Tensor) -> tf.Tensor:
    """Returns a symmetrically normalized Gaussian blur, [length, length].

    A CPU multiplies by this matrix faster than it runs the equivalent convolution.
    """
    positions = tf.range(length, dtype=tf.float32) / sigma
    squared_distances = tf.square(positions[:, None] - positions)
    is_in_radius = squared_distances < _KERNEL_RADIUS_IN_SIGMAS**2
    kernel = tf.where(is_in_radius, tf.exp(-0.5 * squared_distances), 0)
    scale = tf.math.rsqrt(tf.reduce_sum(kernel, axis=0))
    return scale[:, None] * kernel * scale


def _apply_softmax(logits: tf.Tensor) -> tf.Tensor:
    """Softmax over axis 0. `tf.nn.softmax` would move it last, where a short axis is slow."""
    weights = tf.exp(logits - tf.reduce_max(logits, axis=0))
    return weights / tf.reduce_sum(weights, axis=0)
