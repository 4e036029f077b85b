"""Reads the PNG, JPEG 2000 and PPM files whose samples Pillow would truncate to 8 bits."""

import imagecodecs
import numpy as np
from PIL import ExifTags, ImageFile

from wsseg_tf.datasets.decoding.raster import Raster, get_default_color_bands, scale_alpha

_PNG_BIT_DEPTH_OFFSET = 24
# A JPEG 2000 codestream starts with the markers SOC and SIZ. The byte at this offset from there
# holds the first component's sign and its bit depth minus 1.
_CODESTREAM_SIGNATURE = b"\xff\x4f\xff\x51"
_CODESTREAM_BIT_DEPTH_OFFSET = 42


def read_high_bit_depth_raster(image: ImageFile.ImageFile, content: bytes) -> Raster | None:
    """Decodes an image at its full bit depth, unless Pillow does.

    Args:
        image: The opened file, not yet loaded.
        content: The file.

    Returns:
        None if `image` holds all of the file's precision.

    Raises:
        Exception: The codecs raise many types on a corrupt file.
    """
    bit_depth = 16
    if image.format == "PNG" and content[_PNG_BIT_DEPTH_OFFSET] == 16:
        if image.mode == "I;16" and not image.has_transparency_data:
            return None
        samples = imagecodecs.png_decode(content)
    elif image.format == "JPEG2000" and (bit_depth := _read_jpeg2000_bit_depth(content)) > 8:
        samples = imagecodecs.jpeg2k_decode(content)
    elif image.format == "PPM" and _is_16_bit_ppm(image):
        sample_count = image.width * image.height * 3
        samples = np.frombuffer(content, ">u2", sample_count, image.tile[0].offset)
    else:
        return None
    samples = samples.reshape(image.height, image.width, -1)
    band_count = samples.shape[2]
    alpha = scale_alpha(samples[..., -1], 2**bit_depth - 1) if band_count in (2, 4) else None
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return Raster(samples, get_default_color_bands(band_count), alpha, orientation=orientation)


def _read_jpeg2000_bit_depth(content: bytes) -> int:
    offset = content.index(_CODESTREAM_SIGNATURE) + _CODESTREAM_BIT_DEPTH_OFFSET
    return (content[offset] & 0x7F) + 1


def _is_16_bit_ppm(image: ImageFile.ImageFile) -> bool:
    """Pillow's `ppm` codec scales binary samples by the header's maximum, its last argument."""
    codec, _, _, arguments = image.tile[0]
    if image.mode != "RGB" or codec != "ppm" or not isinstance(arguments, tuple):
        return False
    return int(arguments[-1]) > 255
