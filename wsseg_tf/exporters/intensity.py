"""The equivalent of `datasets.decoding.intensity` for uint16, in graph ops."""

import tensorflow as tf

from wsseg_tf.datasets.decoding.intensity import (
    INTEGER_WHITE_LEVELS,
    LEVEL_STEPS,
    MIN_LEVEL_COUNT,
    MIN_SPAN_FRACTION,
    OUTLIER_DISTANCE,
    SAMPLED_PIXEL_COUNT,
    VALUES_PER_OUTLIER,
)

_MAX_VALUE = 65535


def scale_to_8_bits(samples: tf.Tensor, valid_mask: tf.Tensor) -> tf.Tensor:
    """Maps a 16-bit image to 8 bits.

    Args:
        samples: uint16 [height, width, channels].
        valid_mask: bool [height, width]. Only these pixels determine the range.

    Returns:
        uint8, of the same shape.
    """
    values = _sample_values(samples, valid_mask)
    black_level, step = tf.cond(
        tf.size(values) > 0,
        lambda: _estimate_levels(values),
        lambda: (tf.constant(0, tf.float64), tf.constant(1, tf.float64)),
    )
    table = tf.round((tf.range(_MAX_VALUE + 1, dtype=tf.float64) - black_level) / step)
    table = tf.cast(tf.clip_by_value(table, 0, 255), tf.uint8)
    return tf.gather(table, tf.cast(samples, tf.int32))


def _sample_values(samples: tf.Tensor, valid_mask: tf.Tensor) -> tf.Tensor:
    """Returns the ascending float64 values of a grid of pixels, without `_MAX_VALUE`."""
    pixel_count = tf.cast(tf.size(valid_mask), tf.float64)
    stride = tf.cast(tf.math.ceil(tf.sqrt(pixel_count / SAMPLED_PIXEL_COUNT)), tf.int32)
    grid = tf.cast(samples[::stride, ::stride], tf.float64)
    is_used = valid_mask[::stride, ::stride, None] & (grid < _MAX_VALUE)
    return tf.sort(tf.reshape(grid, [-1])[tf.reshape(is_used, [-1])])


def _estimate_levels(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the value of black, and the distance between two 8-bit levels."""
    value_count = tf.size(values)
    outlier_count = tf.minimum(value_count // VALUES_PER_OUTLIER + 1, (value_count - 1) // 4)
    trimmed = values[outlier_count : value_count - outlier_count]
    inliers = tf.cond(trimmed[0] == trimmed[-1], lambda: values, lambda: trimmed)
    low = inliers[0]
    high = inliers[-1]

    step = _find_level_step(tf.unique(inliers).y)
    step = tf.where(step > 0, step, _find_white_level(low, high) / 255)
    margin = OUTLIER_DISTANCE * (high - low)
    stretched = values[(values >= low - margin) & (values <= high + margin)]
    black_level = tf.where(step > 0, tf.zeros_like(low), stretched[0])
    return black_level, tf.where(step > 0, step, (stretched[-1] - stretched[0]) / 255)


def _find_level_step(levels: tf.Tensor) -> tf.Tensor:
    """Rule 1. `levels` are the distinct values, ascending. The result is 0 if it does not apply."""
    steps = tf.constant(LEVEL_STEPS, tf.float64)
    indices = tf.round(levels / steps[:, None])
    is_exact = tf.reduce_all(tf.abs(levels - indices * steps[:, None]) < 1, axis=1)
    is_distinct = tf.reduce_all(indices[:, 1:] > indices[:, :-1], axis=1)
    is_conclusive = (tf.size(levels) >= MIN_LEVEL_COUNT) | (steps == 257)
    is_match = is_exact & is_distinct & is_conclusive & (indices[:, -1] <= 255)
    return tf.reduce_max(steps * tf.cast(is_match, tf.float64))


def _find_white_level(low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    """Rule 2. The result is 0 if it does not apply."""
    white_levels = tf.constant(INTEGER_WHITE_LEVELS, tf.float64)
    white_level = white_levels[white_levels >= high][0]
    is_match = (low == high) | (high - low >= MIN_SPAN_FRACTION * white_level)
    return white_level * tf.cast(is_match, tf.float64)
