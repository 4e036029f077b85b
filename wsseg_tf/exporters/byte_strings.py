"""Parsing of byte strings, in graph ops."""

import tensorflow as tf


def read_uint(
    content: tf.Tensor,
    offset: tf.Tensor | int,
    byte_count: int,
    is_little_endian: tf.Tensor | bool = False,
) -> tf.Tensor:
    """Reads unsigned integers from a byte string.

    Args:
        content: A scalar string.
        offset: The index of each integer's first byte: a scalar, or a vector.
        byte_count: The size of an integer.
        is_little_endian: Its byte order.

    Returns:
        int64, with the shape of `offset`.
    """
    offset = tf.cast(offset, tf.int64)
    lengths = tf.fill(tf.shape(offset), tf.cast(byte_count, tf.int64))
    fields = tf.strings.substr(content, offset, lengths)
    byte_values = tf.cast(tf.io.decode_raw(fields, tf.uint8, fixed_length=byte_count), tf.int64)
    weights = 256 ** tf.range(byte_count, dtype=tf.int64)
    return tf.reduce_sum(byte_values * tf.where(is_little_endian, weights, weights[::-1]), axis=-1)


def split_once(content: tf.Tensor, separator: tf.Tensor | bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """Splits a scalar string at the first `separator`. Without one, the second result is empty."""
    pieces = tf.raw_ops.StringSplitV2(input=[content], sep=separator, maxsplit=1).values
    return tf.strings.reduce_join(pieces[:1]), tf.strings.reduce_join(pieces[1:])


def has_prefix(content: tf.Tensor, prefix: bytes) -> tf.Tensor:
    """Returns whether the scalar string `content` starts with `prefix`, as a scalar bool."""
    return tf.strings.substr(content, 0, len(prefix)) == prefix
