import io

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from tests.support.images import decode_labels, encode_image, make_noise_image
from wsseg_tf.formats.image_metadata import strip_jpeg_metadata, strip_png_metadata

PIXELS = make_noise_image(0, 40, 56)
SECRET = b"private"


def make_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = SECRET.decode()
    return exif


def make_segment(marker, payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


@pytest.mark.parametrize(
    "options",
    [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"keep_rgb": True}],
    ids=str,
)
def test_jpeg_keeps_its_pixels_and_loses_all_metadata(options):
    metadata = {"exif": make_exif(), "comment": SECRET, "xmp": SECRET, "icc_profile": SECRET}
    content = encode_image(PIXELS, "JPEG", **metadata, **options)
    thumbnail = encode_image(PIXELS[:8, :8], "JPEG", comment=SECRET)
    extensions = make_segment(0xE0, b"JFXX\0\x10" + thumbnail) + make_segment(0xED, SECRET)
    last_scan = content.rindex(b"\xff\xda")
    content = content[:last_scan] + extensions + content[last_scan:] + SECRET + thumbnail
    stripped = strip_jpeg_metadata(content)
    assert stripped == encode_image(PIXELS, "JPEG", **options)
    np.testing.assert_array_equal(decode_labels(stripped), decode_labels(content))


def test_jfif_thumbnail_is_removed():
    plain = encode_image(PIXELS, "JPEG")
    jfif = make_segment(0xE0, plain[6:18] + b"\x01\x01RGB")
    assert strip_jpeg_metadata(plain[:2] + jfif + plain[20:]) == plain


def test_further_frames_of_an_mpo_are_removed():
    frames = [Image.fromarray(PIXELS[::-1])]
    content = encode_image(PIXELS, "MPO", save_all=True, append_images=frames)
    assert strip_jpeg_metadata(content) == encode_image(PIXELS, "JPEG")


def test_png_keeps_its_pixels_and_loses_all_metadata():
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Author", SECRET.decode())
    chunks.add_text("Comment", SECRET.decode(), zip=True)
    chunks.add_itxt("XML:com.adobe.xmp", SECRET.decode())
    chunks.add(b"prVt", SECRET, after_idat=True)
    content = encode_image(PIXELS, pnginfo=chunks, exif=make_exif(), icc_profile=SECRET) + SECRET
    assert Image.open(io.BytesIO(content)).info
    assert strip_png_metadata(content) == encode_image(PIXELS)


def test_file_without_an_end_is_not_stripped():
    assert strip_jpeg_metadata(encode_image(PIXELS, "JPEG")[:-2]) is None
    assert strip_png_metadata(encode_image(PIXELS)[:-12]) is None
