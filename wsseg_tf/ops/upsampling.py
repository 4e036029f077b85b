"""Fused bilinear upsampling and argmax, from coarse probabilities to full-resolution labels."""

import tensorflow as tf

from wsseg_tf.ops.resizing import resize_maps

_PIXELS_PER_STRIP = 2**19


def upsample_argmax(
    maps: tf.Tensor, labels: tf.Tensor, size: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Computes the argmax and the maximum of `maps` after bilinear upsampling to `size`.

    It processes one horizontal strip of one map at a time, which fits the CPU cache. So it needs
    little memory besides its results, for any image size and any number of labels.

    Args:
        maps: Probabilities, float32 [n, rows, columns].
        labels: uint8 [n], the label of each map.
        size: int32 [2], the output's (height, width).

    Returns:
        Each pixel's label, uint8 [height, width], and its probability, float32 [height, width].
    """
    height = size[0]
    width = size[1]
    rows = tf.shape(maps)[1]
    strip_count = tf.minimum(height * width // _PIXELS_PER_STRIP + 1, height)
    strip_height = (height - 1) // strip_count + 1
    centers = tf.range(strip_count * strip_height, dtype=tf.float32) + 0.5
    source_rows = centers * tf.cast(rows / height, tf.float32) - 0.5
    source_rows = tf.clip_by_value(source_rows, 0, tf.cast(rows - 1, tf.float32))

    def upsample_strip(strip_rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        strip_size = tf.stack([tf.size(strip_rows), width])
        return _resize_and_argmax(_interpolate_rows(maps, strip_rows), labels, strip_size)

    label_strips, probability_strips = tf.map_fn(
        upsample_strip,
        tf.reshape(source_rows, [strip_count, -1]),
        fn_output_signature=(tf.uint8, tf.float32),
        parallel_iterations=2,
    )
    return (
        tf.reshape(label_strips, [-1, width])[:height],
        tf.reshape(probability_strips, [-1, width])[:height],
    )


def _interpolate_rows(maps: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Samples `maps` [n, rows, columns] linearly at the fractional indices `rows`."""
    above = tf.gather(maps, tf.cast(rows, tf.int32), axis=1)
    below = tf.gather(maps, tf.cast(tf.math.ceil(rows), tf.int32), axis=1)
    return above + (below - above) * (rows % 1)[:, None]


def _resize_and_argmax(
    maps: tf.Tensor, labels: tf.Tensor, size: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Resizes one map at a time to `size`, and keeps a running argmax and maximum."""

    def resize_map(index: tf.Tensor | int) -> tf.Tensor:
        return tf.ensure_shape(resize_maps(maps[index][None], size)[0], [None, None])

    def update_maximum(
        index: tf.Tensor, best_labels: tf.Tensor, max_values: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        values = resize_map(index)
        best_labels = tf.where(values > max_values, labels[index], best_labels)
        return index + 1, best_labels, tf.maximum(values, max_values)

    _, best_labels, max_values = tf.while_loop(
        lambda index, *_: index < tf.size(labels),
        update_maximum,
        (1, tf.fill(size, labels[0]), resize_map(0)),
        parallel_iterations=1,
    )
    return best_labels, max_values
