"""Removes the metadata of a JPEG or PNG without decoding it, so that its pixels do not change.

Only what a decoder needs is kept. So EXIF, XMP, IPTC, ICC profiles, comments, text chunks,
thumbnails, further frames, vendor segments and trailing data are all removed.
"""

import re

_START_OF_IMAGE = b"\xff\xd8"
_END_OF_IMAGE = 0xD9
_START_OF_SCAN = 0xDA
_APP0 = 0xE0
_APP14 = 0xEE
# Frame headers, Huffman and quantization tables, scan headers and the restart interval.
_DECODING_MARKERS = frozenset([*range(0xC0, 0xD0), *range(0xDA, 0xE0)])
# 0xFF is followed by 0x00 as a data byte, 0xD0 to 0xD7 as a restart marker, and 0xFF as padding.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# Version 1.01, square pixels and no thumbnail. Its presence tells a decoder to assume YCbCr.
_JFIF_SEGMENT = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
# Version 100 and no flags. One byte follows, which selects RGB or YCbCr.
_ADOBE_SEGMENT_PREFIX = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"

_PNG_SIGNATURE_LENGTH = 8
# The length, the type and the checksum.
_PNG_CHUNK_OVERHEAD = 12
_PNG_DECODING_CHUNKS = (b"IHDR", b"IDAT")
_PNG_END_CHUNK = b"\x00\x00\x00\x00IEND\xae\x42\x60\x82"


def strip_jpeg_metadata(content: bytes) -> bytes | None:
    """Returns the first image in the JPEG `content`, or None if it has no end marker."""
    parts = [_START_OF_IMAGE]
    offset = len(_START_OF_IMAGE)
    is_in_scan = False
    while match := _MARKER.search(content, offset):
        start = match.start()
        if is_in_scan:
            parts.append(content[offset:start])
        marker = content[start + 1]
        if marker == _END_OF_IMAGE:
            return b"".join([*parts, match[0]])
        offset = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        parts.append(_filter_jpeg_segment(marker, content[start:offset]))
        is_in_scan = marker == _START_OF_SCAN
    return None


def strip_png_metadata(content: bytes) -> bytes | None:
    """Returns the default image in an opaque RGB or gray PNG, or None if it has no end chunk."""
    parts = [content[:_PNG_SIGNATURE_LENGTH]]
    offset = _PNG_SIGNATURE_LENGTH
    while offset + _PNG_CHUNK_OVERHEAD <= len(content):
        chunk_type = content[offset + 4 : offset + 8]
        if chunk_type == b"IEND":
            return b"".join([*parts, _PNG_END_CHUNK])
        end = offset + _PNG_CHUNK_OVERHEAD + int.from_bytes(content[offset : offset + 4])
        if chunk_type in _PNG_DECODING_CHUNKS:
            parts.append(content[offset:end])
        offset = end
    return None


def _filter_jpeg_segment(marker: int, segment: bytes) -> bytes:
    """Returns the part of `segment` that affects the decoded pixels, which may be empty."""
    payload = segment[4:]
    if marker in _DECODING_MARKERS:
        return segment
    if marker == _APP0 and payload.startswith(b"JFIF\x00"):
        return _JFIF_SEGMENT
    if marker == _APP14 and payload.startswith(b"Adobe") and (color_transform := payload[11:12]):
        return _ADOBE_SEGMENT_PREFIX + color_transform
    return b""
