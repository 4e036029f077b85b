"""Resizing in graph ops, for sizes that are known only at run time."""

import tensorflow as tf


def compute_scaled_size(image: tf.Tensor, long_side: int | tf.Tensor) -> tf.Tensor:
    """Computes the size that has a given long side and the aspect ratio of `image`.

    Args:
        image: [height, width, ...].
        long_side: The length of the result's longer side.

    Returns:
        int32 [2] of (height, width), each at least 1.
    """
    size = tf.cast(tf.shape(image)[:2], tf.float32)
    scaled_size = tf.round(size * tf.cast(long_side, tf.float32) / tf.reduce_max(size))
    return tf.maximum(tf.cast(scaled_size, tf.int32), 1)


def resize_image(image: tf.Tensor, size: tf.Tensor, method: str = "bilinear") -> tf.Tensor:
    """Resizes an image with antialiasing, as Pillow does.

    Args:
        image: [height, width, 3] in 0..255.
        size: int32 [2], the new (height, width).
        method: A method of `tf.image.resize`.

    Returns:
        float32 [*size, 3] in 0..255.
    """
    return tf.clip_by_value(tf.image.resize(image, size, method, antialias=True), 0, 255)


def resize_maps(maps: tf.Tensor, size: tf.Tensor, method: str = "bilinear") -> tf.Tensor:
    """Resizes channels-first maps, without antialiasing.

    Args:
        maps: [n, rows, columns].
        size: int32 [2], the new (rows, columns).
        method: A method of `tf.image.resize`.

    Returns:
        [n, *size]. The dtype is float32, except that "nearest" keeps that of `maps`.
    """
    return tf.image.resize(maps[..., None], size, method)[..., 0]


def crop_and_resize(
    maps: tf.Tensor, boxes: tf.Tensor, crop_size: int, method: str = "bilinear"
) -> tf.Tensor:
    """Divides each box into equal bins, and samples `maps` at their centers.

    Args:
        maps: [rows, columns, channels].
        boxes: float32 [boxes, 4] of (top, left, bottom, right), as fractions of the maps' sides.
        crop_size: The number of bins along each side.
        method: "bilinear" or "nearest".

    Returns:
        float32 [boxes, crop_size, crop_size, channels].
    """
    size = tf.cast(tf.shape(maps)[:2], tf.float32)
    start = boxes[:, :2] * size
    end = boxes[:, 2:] * size
    # `tf.image.crop_and_resize` takes the first and last sample positions, divided by (size - 1).
    half_bin = (end - start) / (2 * crop_size)
    max_index = tf.maximum(size - 1, 1)
    first_sample = (start + half_bin - 0.5) / max_index
    last_sample = (end - half_bin - 0.5) / max_index
    return tf.image.crop_and_resize(
        tf.cast(maps, tf.float32)[None],
        tf.clip_by_value(tf.concat([first_sample, last_sample], axis=1), 0, 1 - 1e-6),
        tf.zeros(tf.shape(boxes)[:1], tf.int32),
        [crop_size, crop_size],
        method,
    )
