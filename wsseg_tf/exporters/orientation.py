"""An image's EXIF orientation, in graph ops. TensorFlow's decoders ignore it."""

import tensorflow as tf

from wsseg_tf.exporters.byte_strings import has_prefix, read_uint, split_once
from wsseg_tf.exporters.error_handling import call_with_fallback

_TIFF_ORIENTATION_TAG = 0x0112
_TIFF_ENTRY_BYTES = 12
_TIFF_VALUE_OFFSET = 8
_JPEG_START_OF_SCAN = 0xDA
_JPEG_FILL_BYTE = 0xFF
_MAX_JPEG_SEGMENT_COUNT = 1000


def read_orientation(content: tf.Tensor, is_jpeg: tf.Tensor) -> tf.Tensor:
    """Reads the orientation from EXIF, or else from XMP, as Pillow does.

    Args:
        content: A JPEG or PNG file, as a scalar string.
        is_jpeg: A scalar bool.

    Returns:
        The EXIF orientation, a scalar int32. It is 0 if the metadata is absent or corrupt.
    """
    # A JPEG may be followed by further images, which have their own metadata.
    header = tf.cond(
        is_jpeg,
        lambda: call_with_fallback(_extract_jpeg_header, content, tf.constant(b"")),
        lambda: content,
    )
    _, tiff = split_once(header, tf.where(is_jpeg, b"Exif\0\0", b"eXIf"))
    _, xmp_value = split_once(header, b"tiff:Orientation")
    exif_orientation = call_with_fallback(_parse_tiff_orientation, tiff, tf.constant(0))
    xmp_orientation = call_with_fallback(_parse_xmp_orientation, xmp_value, tf.constant(0))
    return tf.where(exif_orientation > 0, exif_orientation, xmp_orientation)


def apply_exif_orientation(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Rotates and mirrors an image for display.

    Args:
        image: [height, width, 3].
        orientation: A scalar int32. Values outside 2..8 leave the image unchanged.

    Returns:
        [height, width, 3], or [width, height, 3] for the orientations 5 to 8.
    """
    needs_transpose = tf.reduce_any(tf.equal(orientation, (5, 6, 7, 8)))
    needs_vertical_flip = tf.reduce_any(tf.equal(orientation, (3, 4, 7, 8)))
    needs_horizontal_flip = tf.reduce_any(tf.equal(orientation, (2, 3, 6, 7)))
    transposed = tf.cond(needs_transpose, lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
    flipped = tf.cond(needs_vertical_flip, lambda: tf.reverse(transposed, [0]), lambda: transposed)
    return tf.cond(needs_horizontal_flip, lambda: tf.reverse(flipped, [1]), lambda: flipped)


def _extract_jpeg_header(jpeg: tf.Tensor) -> tf.Tensor:
    """Returns the segments before the first scan."""

    def read_marker(offset: tf.Tensor) -> tf.Tensor:
        return read_uint(jpeg, offset + 1, 1)

    def skip_segment(offset: tf.Tensor) -> tuple[tf.Tensor]:
        next_offset = offset + 2 + read_uint(jpeg, offset + 2, 2)
        return (tf.where(read_marker(offset) == _JPEG_FILL_BYTE, offset + 1, next_offset),)

    (end,) = tf.while_loop(
        lambda offset: read_marker(offset) != _JPEG_START_OF_SCAN,
        skip_segment,
        (tf.constant(2, tf.int64),),
        maximum_iterations=_MAX_JPEG_SEGMENT_COUNT,
    )
    return tf.strings.substr(jpeg, tf.zeros_like(end), end)


def _parse_tiff_orientation(tiff: tf.Tensor) -> tf.Tensor:
    """Searches the first image file directory (IFD). An op fails if it has no orientation."""
    is_little_endian = has_prefix(tiff, b"II")
    ifd_offset = read_uint(tiff, 4, 4, is_little_endian)
    entry_count = read_uint(tiff, ifd_offset, 2, is_little_endian)
    entry_offsets = ifd_offset + 2 + _TIFF_ENTRY_BYTES * tf.range(entry_count)
    tags = read_uint(tiff, entry_offsets, 2, is_little_endian)
    entry_offset = tf.boolean_mask(entry_offsets, tags == _TIFF_ORIENTATION_TAG)[0]
    orientation = read_uint(tiff, entry_offset + _TIFF_VALUE_OFFSET, 2, is_little_endian)
    return tf.cast(orientation, tf.int32)


def _parse_xmp_orientation(xmp_value: tf.Tensor) -> tf.Tensor:
    """`xmp_value` is the text after the property's name: it starts with `="6"` or with `>6<`."""
    digit_offset = tf.where(has_prefix(xmp_value, b">"), 1, 2)
    return tf.strings.to_number(tf.strings.substr(xmp_value, digit_offset, 1), tf.int32)
