"""Stateless random augmentation for tf.data pipelines, reproducible from the run's seed.

A `seed` argument is an int64 [2] tensor. Each function derives a stream of its own from it.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf


def map_with_seed(
    dataset: tf.data.Dataset, function: Callable[..., NamedTuple], seed: int
) -> tf.data.Dataset:
    """Like `dataset.map(function)` on tuples, with each element's own seed as a last argument."""

    def call_with_seed(index: tf.Tensor, element: tuple[object, ...]) -> NamedTuple:
        return function(*element, tf.random.fold_in(tf.constant([seed, 0], tf.int64), index))

    return dataset.enumerate().map(call_with_seed)


def sample_crop_offset(size: tf.Tensor, crop_size: int, seed: tf.Tensor) -> tf.Tensor:
    """Returns the top and left, int32 [2], of a random square crop of a map of `size`.

    Along an axis on which the map is smaller than `crop_size`, the crop contains the map.
    """
    margin = size - crop_size
    position_count = tf.cast(abs(margin) + 1, tf.float32)
    fraction = tf.random.stateless_uniform([2], seed)
    return tf.minimum(margin, 0) + tf.cast(fraction * position_count, tf.int32)


def crop_with_padding(
    maps: tf.Tensor, offset: tf.Tensor, crop_size: int, padding_value: int
) -> tf.Tensor:
    """Crops [rows, columns, channels] at `offset` to [crop_size, crop_size, channels]."""
    start = tf.maximum(offset, 0)
    overlap = maps[start[0] : offset[0] + crop_size, start[1] : offset[1] + crop_size]
    padding_before = start - offset
    padding_after = crop_size - padding_before - tf.shape(overlap)[:2]
    paddings = tf.pad(tf.stack([padding_before, padding_after], axis=1), [[0, 1], [0, 0]])
    crop = tf.pad(overlap, paddings, constant_values=padding_value)
    return tf.ensure_shape(crop, [crop_size, crop_size, maps.shape[-1]])


def flip_randomly(maps: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Flips [rows, columns, channels] horizontally for half of all seeds."""
    return tf.image.stateless_random_flip_left_right(maps, seed + 1)


def sample_scaled_size(size: tf.Tensor, max_scale: float, seed: tf.Tensor) -> tf.Tensor:
    """Returns `size`, int32 [2], times a log-uniform scale from 1 / `max_scale` to `max_scale`."""
    scale = max_scale ** tf.random.stateless_uniform([], seed + 3, -1, 1)
    return tf.maximum(tf.cast(tf.round(tf.cast(size, tf.float32) * scale), tf.int32), 1)
