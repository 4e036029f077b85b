"""Opens files with Pillow's plugins, without changing Pillow's global state.

`Image.open` warns above `Image.MAX_IMAGE_PIXELS`, 89 megapixels by default, and fails above twice
that, which is less than phone cameras write. The limit belongs to the host process, so the plugins
are called directly, and the caller enforces wsseg's limit.
"""

import io
import re
import struct
from collections.abc import Callable

import pi_heif
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    ImageFile,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.decoding.limits import check_image_size

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_FILL_BYTE = 0xFF
_MAX_JPEG_SEGMENT_COUNT = 10_000
_SIGNATURE_LENGTH = 64
# The first match decides. AVIF and HEIC share the major brand mif1, and differ in the brands that
# follow it. libheif applies a HEIC's rotation, and pi-heif then resets its EXIF orientation.
_PLUGIN_BY_SIGNATURE: dict[bytes, Callable[[io.BytesIO], ImageFile.ImageFile]] = {
    _JPEG_SIGNATURE: JpegImagePlugin.jpeg_factory,
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"RIFF....WEBP": WebPImagePlugin.WebPImageFile,
    b"II|MM": TiffImagePlugin.TiffImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"GIF8": GifImagePlugin.GifImageFile,
    b"....ftyp(....)*avi[fs]": AvifImagePlugin.AvifImageFile,
    b"....ftyp(he[iv][cxms]|m[is]f1)": pi_heif.HeifImageFile,
    b"....jP  |\xff\x4f\xff\x51": Jpeg2KImagePlugin.Jpeg2KImageFile,
    rb"P[1-6]\s": PpmImagePlugin.PpmImageFile,
}
_FORMAT_NAMES = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF, HEIC, JPEG 2000 or PPM"


def open_with_pillow(content: bytes, name: str) -> ImageFile.ImageFile:
    """Reads an image's header, and checks its size.

    Args:
        content: The encoded file.
        name: Its name, for error messages.

    Returns:
        The image. Its pixels are decoded on first use.

    Raises:
        DatasetError: If the image is too large, or in an unsupported format.
        Exception: The plugins raise many types on a corrupt file.
    """
    if size_offset := _find_jpeg_size_offset(content):
        height, width = struct.unpack_from(">HH", content, size_offset)
        if exceeds_pillow_limit(width, height):
            check_image_size(width, height, name)
            return _LargeJpegImageFile(content, size_offset, (width, height))
    for signature, plugin in _PLUGIN_BY_SIGNATURE.items():
        if re.match(signature, content[:_SIGNATURE_LENGTH], re.DOTALL):
            image = plugin(io.BytesIO(content))
            check_image_size(image.width, image.height, name)
            return image
    raise DatasetError(f"{name}: not an image in {_FORMAT_NAMES} format.")


def exceeds_pillow_limit(width: int, height: int) -> bool:
    """Returns whether Pillow would warn or fail at this size. Its TIFF plugin checks it too."""
    return Image.MAX_IMAGE_PIXELS is not None and width * height > Image.MAX_IMAGE_PIXELS


class _LargeJpegImageFile(JpegImagePlugin.JpegImageFile):
    """The JPEG plugin checks Pillow's limit in the header, so it parses a copy of size 1 x 1."""

    def __init__(self, content: bytes, size_offset: int, size: tuple[int, int]) -> None:
        with io.BytesIO(content) as copy:
            copy.seek(size_offset)
            copy.write(struct.pack(">HH", 1, 1))
            copy.seek(0)
            super().__init__(copy)
        self.fp = io.BytesIO(content)
        self._size = size
        if self.tile[0].extents is not None:  # Pillow 13.1 omits them.
            self.tile = [self.tile[0]._replace(extents=(0, 0, *size))]


def _find_jpeg_size_offset(content: bytes) -> int | None:
    """Returns the offset of the frame's height and width, if `content` is a well-formed JPEG."""
    if not content.startswith(_JPEG_SIGNATURE):
        return None
    offset = 2
    for _ in range(_MAX_JPEG_SEGMENT_COUNT):
        if offset + 9 > len(content) or content[offset] != 0xFF:
            break
        marker, length = struct.unpack_from(">BH", content, offset + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return offset + 5
        offset += 1 if marker == _JPEG_FILL_BYTE else 2 + length
    return None
