"""The maximum size of a decoded image. Decoders check it against the file's header."""

from wsseg_tf.core.errors import DatasetError

MAX_PIXEL_COUNT = 250_000_000
MAX_SIDE_LENGTH = 65_535
MAX_BAND_COUNT = 1_000
MAX_DECODED_BYTES = 2 * 10**9


def check_image_size(width: int, height: int, name: str) -> None:
    """Raises `DatasetError` if the image `name` exceeds `MAX_PIXEL_COUNT` or `MAX_SIDE_LENGTH`."""
    if width * height > MAX_PIXEL_COUNT or max(width, height) > MAX_SIDE_LENGTH:
        raise DatasetError(
            f"{name}: larger than {MAX_PIXEL_COUNT // 10**6} megapixels, or"
            f" {MAX_SIDE_LENGTH:,} pixels a side."
        )


def check_decoded_size(band_count: int, byte_count: int, name: str) -> None:
    """Raises `DatasetError` if the image `name` exceeds `MAX_BAND_COUNT` or `MAX_DECODED_BYTES`."""
    if band_count > MAX_BAND_COUNT:
        raise DatasetError(f"{name}: has {band_count:,} bands. The limit is {MAX_BAND_COUNT:,}.")
    if byte_count > MAX_DECODED_BYTES:
        raise DatasetError(
            f"{name}: larger than {MAX_DECODED_BYTES / 10**9:g} GB when decompressed.",
            hint="Split it into smaller images, or save fewer bands.",
        )
