"""Decodes images to 8-bit RGB, as an image viewer displays them."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.datasets.decoding.files import open_image_file, translate_decoder_errors
from wsseg_tf.datasets.decoding.intensity import scale_to_8_bits
from wsseg_tf.datasets.decoding.limits import MAX_PIXEL_COUNT
from wsseg_tf.datasets.decoding.limits import check_image_size as check_image_size
from wsseg_tf.datasets.decoding.raster import Raster, convert_to_alpha, get_default_color_bands

_BANDS_HINT = "Choose one or three bands, as in `settings={'images.bands': [3, 2, 1]}`."

_DEFAULT_NAME = "An image"
_PIXELS_PER_STRIP = 2**22
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)


class ImageSummary(NamedTuple):
    """The result of `inspect_image`.

    Attributes:
        size: The height and width that `decode_image` gives.
        has_unused_bands: Whether the file has bands that `decode_image` does not show.
    """

    size: tuple[int, int]
    has_unused_bands: bool


@contextlib.contextmanager
def open_image(content: bytes, name: str) -> Iterator[Image.Image]:
    """Opens an encoded image, and translates the decoder's errors inside the block.

    Args:
        content: The encoded file.
        name: Its name, for error messages.

    Yields:
        The image as it is stored. Its pixels are decoded on first use. If Pillow cannot hold its
        samples, it is an 8-bit rendering of them, whose `format` is None.

    Raises:
        DatasetError: If the image is too large, corrupt or in an unsupported format.
    """
    with open_image_file(content, name) as image:
        yield image.render_image() if isinstance(image, Raster) else image


def inspect_image(content: bytes, name: str) -> ImageSummary:
    """Checks that an image decodes. A JPEG is decoded at its lowest resolution, which is faster.

    Args:
        content: The encoded file.
        name: Its name, for error messages.

    Returns:
        Its size, and whether the user should choose its bands.

    Raises:
        DatasetError: If the image is too large, corrupt or in an unsupported format.
    """
    with open_image_file(content, name) as image:
        if isinstance(image, Raster):
            height, width = image.samples.shape[:2]
            size = _orient_size(height, width, image.orientation)
            return ImageSummary(size, image.has_unused_bands)
        width, height = image.size
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        image.draft(None, (1, 1))
        image.load()
        if image.format in ("TIFF", "HEIF"):  # The decoder has applied the orientation.
            return ImageSummary((image.height, image.width), False)
    return ImageSummary(_orient_size(height, width, orientation), False)


def check_image(content: bytes, name: str) -> tuple[int, int]:
    """Returns the height and width from `inspect_image`, and raises as it does."""
    return inspect_image(content, name).size


def decode_image(content: bytes, name: str = _DEFAULT_NAME) -> np.ndarray:
    """Decodes an image with `convert_to_rgb_array`.

    Args:
        content: The encoded file.
        name: Its name, for error messages.

    Returns:
        uint8 [height, width, 3].

    Raises:
        DatasetError: If the image is too large, corrupt or in an unsupported format.
    """
    with open_image(content, name) as image:
        return convert_to_rgb_array(image)


def decode_thumbnail(content: bytes, long_side: int) -> np.ndarray:
    """Decodes a downscaled image. A large JPEG is never decoded at full resolution.

    Args:
        content: The encoded file.
        long_side: The maximum height and width. A smaller image is not enlarged.

    Returns:
        uint8 [height, width, 3].

    Raises:
        DatasetError: If the image is too large, corrupt or in an unsupported format.
    """
    with open_image(content, _DEFAULT_NAME) as image:
        image.draft(None, (long_side, long_side))
        thumbnail = Image.fromarray(convert_to_rgb_array(image))
    thumbnail.thumbnail((long_side, long_side), Image.Resampling.BILINEAR)
    return np.asarray(thumbnail)


def load_rgb_array(
    image: str | os.PathLike[str] | Image.Image | np.ndarray, bands: Sequence[int] | None = None
) -> np.ndarray:
    """Converts any image that the Python API accepts to RGB.

    Args:
        image: A path, a Pillow image, or an array of integers or floats: [height, width], or
            [height, width, channels] with 1, 3 or 4 channels, or any number if `bands` is given.
        bands: The gray band, or the red, green and blue bands, numbered from 1. None or an empty
            sequence selects the image's own colors.

    Returns:
        uint8 [height, width, 3].

    Raises:
        ParameterError: If `bands` is invalid, an array has another dtype or shape, or the image is
            empty or too large.
        DatasetError: If the image cannot be decoded, or lacks one of `bands`.
        StorageError: If a file exceeds its size limit.
    """
    if bands:
        check_bands(bands)
    if isinstance(image, str | os.PathLike):
        with open_image_file(IMAGE_LIMIT.read(Path(image).expanduser()), str(image)) as opened:
            return _render_bands(opened, bands, str(image))
    if isinstance(image, Image.Image):
        _check_pixel_count(image.width * image.height)
        with translate_decoder_errors(_DEFAULT_NAME):
            return _render_bands(image, bands, _DEFAULT_NAME)
    array = np.asarray(image)
    with translate_decoder_errors(_DEFAULT_NAME):
        return _render_bands(_wrap_array(array, bool(bands)), bands, _DEFAULT_NAME)


def check_bands(bands: Sequence[int]) -> None:
    """Raises `ParameterError` unless `bands` are one or three integers, each at least 1."""
    are_numbers = all(isinstance(band, int | np.integer) and band >= 1 for band in bands)
    if len(bands) not in (1, 3) or not are_numbers:
        raise ParameterError(
            f"bands must be one or three band numbers, counted from 1, not {list(bands)}."
        )


def convert_to_raster(image: Image.Image | Raster) -> Raster:
    """Returns the bands of `image`. A palette, CMYK or any other color space counts as RGB."""
    if isinstance(image, Raster):
        return image
    if image.mode.startswith(("L", "I", "F", "RGB")) and image.mode != "LAB":
        samples = np.atleast_3d(np.asarray(apply_exif_orientation(image)))
    else:
        samples = convert_to_rgb_array(image)
    return Raster(samples, get_default_color_bands(samples.shape[2]))


def convert_to_rgb_array(image: Image.Image) -> np.ndarray:
    """Applies EXIF orientation and a CMYK profile, scales to 8 bits, and composites onto white.

    Args:
        image: An image in any mode.

    Returns:
        uint8 [height, width, 3].
    """
    image = apply_exif_orientation(image)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _convert_cmyk_to_srgb(image, profile)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(scale_to_8_bits(np.asarray(image)[..., None])[..., 0])
    # Each conversion copies its input, so converting strips bounds the memory of a large image.
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    # `crop` checks Pillow's limit, which the host process may have lowered.
    strip_pixel_count = min(_PIXELS_PER_STRIP, Image.MAX_IMAGE_PIXELS or _PIXELS_PER_STRIP)
    strip_height = max(strip_pixel_count // image.width, 1)
    for top in range(0, image.height, strip_height):
        bottom = min(top + strip_height, image.height)
        strip = image.crop((0, top, image.width, bottom))
        pixels[top:bottom] = np.asarray(_composite_on_white(strip))
    return pixels


def apply_exif_orientation(image: Image.Image) -> Image.Image:
    """Returns `image` flipped and rotated as its EXIF orientation says.

    `ImageOps.exif_transpose` also rewrites all other EXIF tags, and fails on malformed ones.
    """
    image.load()  # This applies the orientation of a TIFF, and removes its tag.
    transpose = _TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if transpose is None:
        return image
    return image.transpose(transpose)


def _convert_cmyk_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A corrupt ICC `profile` is ignored, as image viewers ignore it."""
    try:
        srgb = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError:
        return image
    return converted or image


def _composite_on_white(image: Image.Image) -> Image.Image:
    """Returns `image` in the mode RGB."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _orient_size(height: int, width: int, orientation: int) -> tuple[int, int]:
    if orientation in AXIS_SWAPPING_ORIENTATIONS:
        return width, height
    return height, width


def _render_bands(
    image: Image.Image | Raster, bands: Sequence[int] | None, name: str
) -> np.ndarray:
    if bands:
        image = convert_to_raster(image).select_bands(bands, name)
    return convert_to_rgb_array(image.render_image() if isinstance(image, Raster) else image)


def _wrap_array(array: np.ndarray, has_band_selection: bool) -> Raster:
    if array.dtype.kind not in "uif" or array.ndim not in (2, 3):
        raise ParameterError(
            "An image array must hold integers or floats, as [height, width] or [height, width,"
            f" channels], not {array.dtype} {list(array.shape)}."
        )
    samples = np.atleast_3d(array)
    height, width, band_count = samples.shape
    _check_pixel_count(height * width)
    if band_count not in (1, 3, 4) and not has_band_selection:
        raise ParameterError(
            "An image array must have 1, 3 or 4 channels on its last axis, but its shape is"
            f" {list(array.shape)}.",
            hint=f"Move the channels last. {_BANDS_HINT}",
        )
    alpha = None
    if band_count == 4:
        alpha = samples[..., 3] if array.dtype == np.uint8 else convert_to_alpha(samples[..., 3])
    return Raster(samples, get_default_color_bands(band_count), alpha)


def _check_pixel_count(pixel_count: int) -> None:
    if not 0 < pixel_count <= MAX_PIXEL_COUNT:
        raise ParameterError(f"An image must have from 1 to {MAX_PIXEL_COUNT:,} pixels.")
