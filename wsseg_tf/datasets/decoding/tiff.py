"""Reads and writes the TIFF files that Pillow rejects or truncates, with tifffile."""

import io
import math
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import ExifTags
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.decoding.limits import check_decoded_size, check_image_size
from wsseg_tf.datasets.decoding.pillow_formats import exceeds_pillow_limit
from wsseg_tf.datasets.decoding.raster import (
    Raster,
    convert_to_alpha,
    get_default_color_bands,
    scale_alpha,
)

# Classic TIFF and BigTIFF, in both byte orders.
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_GDAL_METADATA_TAG = 42112
_GDAL_NO_DATA_TAG = 42113
_COLOR_NAMES = ("red", "green", "blue")
_COLOR_COUNTS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
}
# Pillow's wheels do not decode these.
_IMAGECODECS_COMPRESSIONS = (
    COMPRESSION.JPEG2000,
    COMPRESSION.JPEGXL,
    COMPRESSION.JPEGXL_DNG,
    COMPRESSION.LERC,
    COMPRESSION.PNG,
    COMPRESSION.WEBP,
)


def read_tiff_raster(content: bytes, name: str) -> Raster | None:
    """Decodes the first page of a TIFF, unless Pillow decodes it without loss.

    Args:
        content: The file.
        name: Its name, for error messages.

    Returns:
        None for plain 8-bit gray or RGB, and for palette, CMYK and Lab.

    Raises:
        DatasetError: If the header declares too large an image, or complex samples.
        Exception: tifffile and its codecs raise many types on a corrupt file.
    """
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        check_image_size(page.imagewidth, page.imagelength, name)
        sample_count = max(math.prod(page.shaped), math.prod(page.chunks))
        sample_bytes = page.dtype.itemsize if page.dtype else 1
        check_decoded_size(page.samplesperpixel, sample_count * sample_bytes, name)
        if not _needs_raster(page):
            return None
        samples = _read_samples(page, name)
        alpha_type = _get_alpha_type(page)
        alpha = None
        if alpha_type == EXTRASAMPLE.ASSOCALPHA:
            alpha = scale_alpha(samples[..., -1], samples[..., -1].max())
        elif alpha_type == EXTRASAMPLE.UNASSALPHA:
            alpha = convert_to_alpha(samples[..., -1])
        color_count = samples.shape[2] - (alpha is not None)
        return Raster(
            samples,
            _find_named_color_bands(page) or get_default_color_bands(color_count),
            alpha,
            is_premultiplied=alpha_type == EXTRASAMPLE.ASSOCALPHA,
            is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
            no_data_value=_read_no_data_value(page),
            orientation=int(page.tags.valueof(ExifTags.Base.Orientation, 1)),
        )


def encode_tiff(raster: Raster) -> bytes:
    """Returns a lossless TIFF that displays as `raster`, which has one or three bands."""
    samples = raster.samples
    photometric = PHOTOMETRIC.RGB
    if raster.is_inverted:
        photometric = PHOTOMETRIC.MINISWHITE
    elif raster.band_count == 1:
        photometric = PHOTOMETRIC.MINISBLACK
    tags: list[tuple[int, str, int, int | str, bool]] = [
        (ExifTags.Base.Orientation, "H", 1, raster.orientation, True)
    ]
    if raster.no_data_value is not None:
        tags.append((_GDAL_NO_DATA_TAG, "s", 0, f"{raster.no_data_value:.17g}", True))
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        samples if raster.band_count == 3 else samples[..., 0],
        photometric=photometric,
        planarconfig="contig" if raster.band_count == 3 else None,
        compression="zlib",
        compressionargs={"level": 1},
        extratags=tags,
        metadata=None,
        software=False,
        maxworkers=1,
    )
    return file.getvalue()


def _count_colors(page: TiffPage) -> int | None:
    """Returns the number of bands that the color space takes, if it decodes to gray or RGB."""
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        return 3
    return _COLOR_COUNTS.get(page.photometric)


def _needs_raster(page: TiffPage) -> bool:
    color_count = _count_colors(page)
    if color_count is None:
        return False
    return (
        page.dtype not in (np.uint8, np.bool_)
        or page.samplesperpixel > color_count
        or page.compression in _IMAGECODECS_COMPRESSIONS
        or exceeds_pillow_limit(page.imagewidth, page.imagelength)
    )


def _read_samples(page: TiffPage, name: str) -> np.ndarray:
    """Returns [height, width, bands]. Of a volume, it is the first slice."""
    if page.dtype is None or page.dtype.kind not in "buif":
        raise DatasetError(f"{name}: its samples are neither integers nor real numbers.")
    # tifffile would allocate the whole image, and fill in the strips that are absent.
    if not 0 < math.prod(page.chunked) <= len(page.dataoffsets):
        raise ValueError("the header declares more strips or tiles than the file has")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    if page.bitspersample in (1, 2, 4):
        return np.asarray(samples * np.uint8(255 // (2**page.bitspersample - 1)))
    return samples


def _get_alpha_type(page: TiffPage) -> int:
    """Returns the `EXTRASAMPLE` of the last band. Some writers omit the tag in RGBA."""
    if page.samplesperpixel == _count_colors(page):
        return EXTRASAMPLE.UNSPECIFIED
    if page.extrasamples:
        return page.extrasamples[-1]
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4:
        return EXTRASAMPLE.UNASSALPHA
    return EXTRASAMPLE.UNSPECIFIED


def _find_named_color_bands(page: TiffPage) -> tuple[int, ...]:
    """Returns the bands that GDAL's metadata names red, green and blue, if it names all three."""
    try:
        metadata = ElementTree.fromstring(page.tags.valueof(_GDAL_METADATA_TAG, ""))
    except ElementTree.ParseError:
        return ()
    # A description is set on purpose, whereas a color interpretation may be the writer's default.
    for role in ("description", "colorinterp"):
        index_by_name = {
            (item.text or "").strip().lower(): int(item.attrib["sample"])
            for item in metadata.iterfind(f"Item[@role='{role}'][@sample]")
        }
        indices = tuple(index_by_name.get(color, -1) for color in _COLOR_NAMES)
        if all(0 <= index < page.samplesperpixel for index in indices):
            return indices
    return ()


def _read_no_data_value(page: TiffPage) -> float | None:
    """`TiffPage.nodata` is 0 also where the tag is absent."""
    try:
        return float(page.tags.valueof(_GDAL_NO_DATA_TAG, ""))
    except ValueError:
        return None
