"""The equivalent of `datasets.images.decode_image` in graph ops: a server cannot call Pillow."""

import tensorflow as tf

from wsseg_tf.exporters.byte_strings import has_prefix, read_uint, split_once
from wsseg_tf.exporters.error_handling import call_with_fallback
from wsseg_tf.exporters.intensity import scale_to_8_bits
from wsseg_tf.exporters.orientation import apply_exif_orientation, read_orientation

# More than any phone camera's resolution. TensorFlow's JPEG decoder stops at 179 megapixels.
MAX_PIXEL_COUNT = 110_000_000

STATUS_OK = "ok"
_STATUS_UNKNOWN_FORMAT = "not a JPEG or PNG image"
_STATUS_CORRUPT = "corrupt image"
_STATUS_TOO_LARGE = f"larger than {MAX_PIXEL_COUNT // 10**6} megapixels"

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_SIZE_OFFSETS = (16, 20)
_PNG_BIT_DEPTH_OFFSET = 24
_PNG_COLOR_TYPE_OFFSET = 25


def decode_image(content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Decodes a JPEG or PNG file, orients it, scales it to 8 bits, and composites it on white.

    No input makes it raise an error.

    Args:
        content: The file, as a scalar string.

    Returns:
        The RGB image, uint8 [height, width, 3], and a status, a scalar string. Any status other
        than `STATUS_OK` describes an error, and the image is then empty.
    """
    is_jpeg = has_prefix(content, _JPEG_SIGNATURE)
    is_png = has_prefix(content, _PNG_SIGNATURE)

    def decode_within_limit(content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        image, status = tf.cond(
            _count_pixels(content, is_jpeg) > MAX_PIXEL_COUNT,
            lambda: _make_error_result(_STATUS_TOO_LARGE),
            lambda: (_decode_pixels(content, is_jpeg), tf.constant(STATUS_OK)),
        )
        return image, status

    image, status = tf.cond(
        is_jpeg | is_png,
        lambda: call_with_fallback(
            decode_within_limit, content, _make_error_result(_STATUS_CORRUPT)
        ),
        lambda: _make_error_result(_STATUS_UNKNOWN_FORMAT),
    )
    image = tf.ensure_shape(image, [None, None, 3])
    return apply_exif_orientation(image, read_orientation(content, is_jpeg)), status


def _make_error_result(status: str) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.zeros([0, 0, 3], tf.uint8), tf.constant(status)


def _count_pixels(content: tf.Tensor, is_jpeg: tf.Tensor) -> tf.Tensor:
    """Reads the header only. The result is float64, since a PNG's size can overflow int64."""
    size = tf.cond(
        is_jpeg,
        lambda: tf.image.extract_jpeg_shape(content, tf.int64)[:2],
        lambda: read_uint(content, tf.constant(_PNG_SIZE_OFFSETS), 4),
    )
    return tf.reduce_prod(tf.cast(size, tf.float64))


def _decode_pixels(content: tf.Tensor, is_jpeg: tf.Tensor) -> tf.Tensor:
    return tf.cond(
        is_jpeg,
        lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
        lambda: _decode_png(content),
    )


def _decode_png(content: tf.Tensor) -> tf.Tensor:
    header, _ = split_once(content, b"IDAT")
    _, transparency = split_once(header, b"tRNS")
    has_transparency_chunk = tf.strings.length(transparency) > 0
    bit_depth = read_uint(content, _PNG_BIT_DEPTH_OFFSET, 1)

    def decode_rgba() -> tf.Tensor:
        return tf.cond(
            bit_depth == 16,
            lambda: _decode_16_bit_png(content),
            lambda: tf.io.decode_png(content, 4),
        )

    # Below 8 bits, the alpha channel that TensorFlow adds to an opaque image is less than 255.
    return tf.cond(
        (bit_depth >= 8) | has_transparency_chunk,
        lambda: _composite_on_white(decode_rgba()),
        lambda: tf.io.decode_png(content, 3),
    )


def _decode_16_bit_png(content: tf.Tensor) -> tf.Tensor:
    """Returns uint8 [height, width, 4]."""
    rgba = tf.io.decode_png(content, 4, tf.uint16)
    alpha = tf.cast((tf.cast(rgba[..., 3], tf.int32) + 128) // 257, tf.uint8)
    is_color = tf.bitwise.bitwise_and(read_uint(content, _PNG_COLOR_TYPE_OFFSET, 1), 2) > 0
    # A gray image is scaled as one channel, since the number of outliers depends on the count.
    colors = scale_to_8_bits(rgba[..., : tf.where(is_color, 3, 1)], alpha > 0)
    colors = tf.broadcast_to(colors, tf.concat([tf.shape(alpha), [3]], axis=0))
    return tf.concat([colors, alpha[..., None]], axis=-1)


def _composite_on_white(rgba: tf.Tensor) -> tf.Tensor:
    def blend_colors() -> tf.Tensor:
        inverted = tf.cast(255 - rgba[..., :3], tf.int32)
        alpha = tf.cast(rgba[..., 3:], tf.int32)
        return 255 - tf.cast((inverted * alpha + 127) // 255, tf.uint8)

    return tf.cond(tf.reduce_min(rgba[..., 3]) < 255, blend_colors, lambda: rgba[..., :3])
