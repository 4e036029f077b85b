"""The graph decoder, against the Pillow decoder that prediction uses."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.images import encode_image, make_noise_image
from tests.support.rasters import encode_16_bit_png
from wsseg_tf.datasets.images import decode_image as decode_with_pillow
from wsseg_tf.exporters.image_decoding import decode_image
from wsseg_tf.ops.tracing import trace

PIXELS = make_noise_image(0, 16, 24)
PIXELS_16_BIT = PIXELS.astype(np.uint16) * 256 + make_noise_image(1, 16, 24)
RGB = Image.fromarray(PIXELS)
RGBA = Image.fromarray(np.dstack([PIXELS, make_noise_image(1, 16, 24)[..., 0]]))
GRAY = RGB.convert("L")
CMYK = Image.frombytes("CMYK", RGBA.size, RGBA.tobytes())
JPEG = encode_image(RGB, "JPEG")
PNG = encode_image(RGB)

decode_in_graph = trace(decode_image, input_signature=[tf.TensorSpec([], tf.string)])


def encode_exif(orientation, byte_order="<"):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({0x010F: "A camera", 0x0112: orientation, 0x0131: "An editor"})
    return exif.tobytes()


def encode_png_chunk(chunk_type, data):
    checksum = zlib.crc32(chunk_type + data)
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", checksum)


def encode_gray_png(bit_depth):
    """Pillow cannot write the bit depths 2 and 4."""
    scanlines = np.pad(PIXELS[:, : 3 * bit_depth, 0], [(0, 0), (1, 0)]).tobytes()
    return (
        PNG[:8]
        + encode_png_chunk(b"IHDR", struct.pack(">IIB4x", 24, 16, bit_depth))
        + encode_png_chunk(b"IDAT", zlib.compress(scanlines))
        + encode_png_chunk(b"IEND", b"")
    )


def replace_jpeg_size(height, width):
    offset = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:offset] + struct.pack(">HH", height, width) + JPEG[offset + 4 :]


def assert_decoders_agree(content, tolerance=0):
    image, status = decode_in_graph(content)
    assert status == "ok"
    expected = decode_with_pillow(content).astype(int)
    np.testing.assert_allclose(image, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("format", "byte_order"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
def test_exif_orientation_matches_pillow(format, byte_order, orientation):
    assert_decoders_agree(encode_image(RGB, format, exif=encode_exif(orientation, byte_order)))


@pytest.mark.parametrize("xmp", [b'<x tiff:Orientation="6"/>', b"<tiff:Orientation>6<"])
def test_xmp_orientation_applies_only_without_exif(xmp):
    content = encode_image(RGB, "JPEG", xmp=xmp)
    image, _ = decode_in_graph(content)
    assert image.shape == (24, 16, 3)
    assert_decoders_agree(content)
    assert_decoders_agree(encode_image(RGB, "JPEG", xmp=xmp, exif=encode_exif(3)))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize(
    "content",
    [
        JPEG + encode_image(RGB, "JPEG", exif=encode_exif(6)),
        encode_image(RGB, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"),
        b"\xff\xd8\xff" + encode_image(RGB, "JPEG", exif=encode_exif(6))[2:],
    ],
    ids=["EXIF of a second image", "corrupt EXIF", "fill byte"],
)
def test_unusual_metadata_matches_pillow(content):
    assert_decoders_agree(content)


@pytest.mark.parametrize(
    ("content", "tolerance"),
    [
        pytest.param(encode_image(RGB, "JPEG", progressive=True), 0, id="progressive"),
        pytest.param(encode_image(GRAY, "JPEG"), 0, id="gray JPEG"),
        pytest.param(encode_image(CMYK, "JPEG"), 1, id="CMYK"),
        pytest.param(encode_image(GRAY), 0, id="gray PNG"),
        pytest.param(encode_gray_png(1), 0, id="1-bit gray"),
        pytest.param(encode_gray_png(2), 0, id="2-bit gray"),
        pytest.param(encode_gray_png(4), 0, id="4-bit gray"),
        pytest.param(encode_image(RGB.quantize(4)), 0, id="2-bit palette"),
        pytest.param(encode_image(RGBA.quantize(4)), 1, id="2-bit palette with alpha"),
        pytest.param(encode_image(GRAY, transparency=GRAY.getpixel((0, 0))), 0, id="gray key"),
        pytest.param(encode_image(RGB.convert("P")), 0, id="palette"),
        pytest.param(encode_image(RGBA.quantize()), 1, id="palette with alpha"),
        pytest.param(encode_image(RGBA), 1, id="alpha"),
        pytest.param(encode_image(RGBA.convert("LA")), 1, id="gray with alpha"),
        pytest.param(encode_image(RGB, transparency=RGB.getpixel((0, 0))), 0, id="color key"),
        pytest.param(encode_image(PIXELS_16_BIT[..., 0]), 0, id="16-bit gray"),
        pytest.param(cv2.imencode(".png", PIXELS_16_BIT)[1].tobytes(), 0, id="16-bit color"),
    ],
)
def test_color_mode_matches_pillow(content, tolerance):
    assert_decoders_agree(content, tolerance)


@given(
    seed=st.integers(0, 99),
    level_count=st.sampled_from([1, 2, 10, 40, 256]),
    step=st.sampled_from([1, 4, 1023 / 255, 7.3, 16, 4095 / 255, 64, 100, 256, 257]),
    offset=st.sampled_from([0, 0, 300, 30_000]),
    noise=st.sampled_from([1, 4]),
    hot_value=st.sampled_from([0, 5000, 65535]),
    channel_count=st.integers(1, 4),
)
def test_16_bit_png_matches_numpy(seed, level_count, step, offset, noise, hot_value, channel_count):
    rng = np.random.default_rng(seed)
    shape = (30, 40, channel_count)
    samples = (
        rng.integers(level_count, size=shape) * step + offset + rng.integers(noise, size=shape)
    )
    samples[0, 0] = hot_value
    has_alpha = channel_count in (2, 4)
    if has_alpha:
        samples[..., -1] = rng.choice([0, 30_000, 65535], shape[:2])
    assert_decoders_agree(encode_16_bit_png(samples.clip(0, 65535)), tolerance=int(has_alpha))


@pytest.mark.parametrize("shape", [(1, 1), (2, 1, 3), (600, 500)])
@pytest.mark.parametrize("min_value", [0, 64_000, 65535])
def test_16_bit_png_of_any_size_matches_numpy(shape, min_value):
    samples = np.random.default_rng(0).integers(min_value, 65536, shape)
    assert_decoders_agree(encode_16_bit_png(samples))


def test_16_bit_png_with_orientation_and_color_key_matches_numpy():
    samples = PIXELS[..., 0].astype(np.uint16) * 16
    assert_decoders_agree(
        encode_image(samples, exif=encode_exif(6), transparency=int(samples[0, 0]))
    )


@pytest.mark.parametrize(
    ("content", "expected_status"),
    [
        (b"", "not a JPEG or PNG image"),
        (encode_image(RGB, "GIF"), "not a JPEG or PNG image"),
        (JPEG[:3], "corrupt image"),
        (JPEG[:-150], "corrupt image"),
        (PNG[:10], "corrupt image"),
        (PNG[:-150], "corrupt image"),
        (replace_jpeg_size(11_000, 10_001), "larger than 110 megapixels"),
        (PNG[:16] + b"\xff" * 8 + PNG[24:], "larger than 110 megapixels"),
    ],
    ids=range(8),
)
def test_invalid_image_returns_error_status(content, expected_status):
    image, status = decode_in_graph(content)
    assert status.numpy().decode() == expected_status
    assert image.numpy().size == 0


@given(st.sampled_from(["JPEG", "PNG"]), st.integers(0, 800), st.binary(max_size=4))
def test_corrupt_bytes_return_image_or_error_status(format, offset, replacement):
    content = encode_image(RGB, format, exif=encode_exif(6))
    image, status = decode_in_graph(content[:offset] + replacement + content[offset + 2 :])
    assert (status == "ok") == (image.numpy().size > 0)
