"""Normalization and pooling of score maps, in graph ops."""

import tensorflow as tf


def normalize_by_max(maps: tf.Tensor) -> tf.Tensor:
    """Divides each of `maps` [n, rows, columns] by its maximum. A maximum of 0 gives zeros."""
    return tf.math.divide_no_nan(maps, tf.reduce_max(maps, axis=[1, 2], keepdims=True))


def compute_top_k_mean(scores: tf.Tensor, count: tf.Tensor | int) -> tf.Tensor:
    """Averages the highest scores along the last axis.

    Args:
        scores: float [..., n].
        count: The number of scores to average. It is clipped to 1..n.

    Returns:
        float [...].
    """
    count = tf.clip_by_value(count, 1, tf.shape(scores)[-1])
    return tf.reduce_mean(tf.math.top_k(scores, count).values, axis=-1)
