"""Chooses the decoder of a file, and translates its errors."""

import contextlib
import struct
import zlib
from collections.abc import Iterator

from PIL import Image

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.decoding.high_bit_depth import read_high_bit_depth_raster
from wsseg_tf.datasets.decoding.pillow_formats import open_with_pillow
from wsseg_tf.datasets.decoding.raster import Raster
from wsseg_tf.datasets.decoding.tiff import TIFF_SIGNATURES, read_tiff_raster

# What Pillow, tifffile and imagecodecs raise on a corrupt file.
_DECODER_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    TypeError,
    LookupError,
    ArithmeticError,
    RuntimeError,
    AssertionError,
    struct.error,
    zlib.error,
)


@contextlib.contextmanager
def open_image_file(content: bytes, name: str) -> Iterator[Image.Image | Raster]:
    """Opens an encoded image without loss, and applies `translate_decoder_errors` to the block.

    Args:
        content: The encoded file.
        name: Its name, for error messages.

    Yields:
        A Pillow image, which is decoded on first use, if that can hold the file's samples.
        Otherwise, a decoded raster.

    Raises:
        DatasetError: If the image is too large, corrupt or in an unsupported format.
    """
    with translate_decoder_errors(name):
        if content.startswith(TIFF_SIGNATURES) and (raster := read_tiff_raster(content, name)):
            yield raster
            return
        with open_with_pillow(content, name) as image:
            yield read_high_bit_depth_raster(image, content) or image


@contextlib.contextmanager
def translate_decoder_errors(name: str) -> Iterator[None]:
    """Raises `DatasetError` if the block fails to decode the image `name`, or lacks the memory."""
    try:
        yield
    except MemoryError as error:
        raise DatasetError(
            f"{name}: not enough memory to decode it.", hint="Downscale it, or split it into tiles."
        ) from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise DatasetError(
            f"{name}: too many pixels for Pillow's decoder of this format.",
            hint="Save it as JPEG, PNG or RGB TIFF.",
        ) from error
    except _DECODER_ERRORS as error:
        raise DatasetError(f"{name}: corrupt image ({error}).") from error
