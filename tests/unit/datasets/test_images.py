import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageFile

from tests.support.corruption import corrupt_bytes, encode_png_with_declared_size
from tests.support.images import encode_image, make_noise_image
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.datasets.images import check_image, decode_image, decode_thumbnail, load_rgb_array

# What the EXIF standard says a viewer does with the stored pixels.
TRANSFORM_BY_ORIENTATION = {
    1: lambda pixels: pixels,
    2: lambda pixels: pixels[:, ::-1],
    3: lambda pixels: pixels[::-1, ::-1],
    4: lambda pixels: pixels[::-1],
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: pixels[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "JPEG", "WEBP"])
@pytest.mark.parametrize("orientation", TRANSFORM_BY_ORIENTATION)
def test_decode_image_applies_exif_orientation(orientation, file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encode_image(make_noise_image(0), file_format, exif=exif)
    stored_pixels = decode_image(encode_image(make_noise_image(0), file_format))
    expected = TRANSFORM_BY_ORIENTATION[orientation](stored_pixels)
    np.testing.assert_array_equal(decode_image(content), expected)
    assert check_image(content, "") == expected.shape[:2]


def test_decode_image_applies_orientation_despite_another_malformed_tag():
    orientation_tag = struct.pack("<HHI4s", ExifTags.Base.Orientation, 3, 1, b"\6")
    resolution_as_text = struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + orientation_tag + resolution_as_text + bytes(4)
    pixels = make_noise_image(0)
    expected = TRANSFORM_BY_ORIENTATION[6](pixels)
    np.testing.assert_array_equal(decode_image(encode_image(pixels, exif=exif)), expected)


@pytest.mark.parametrize(
    ("image", "file_format", "color"),
    [
        (Image.new("L", (2, 2), 90), "BMP", (90, 90, 90)),
        (Image.new("I;16", (2, 2), 90 * 257), "PNG", (90, 90, 90)),
        (Image.new("RGBA", (2, 2), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("CMYK", (2, 2), (0, 255, 255, 0)), "TIFF", (255, 0, 0)),
        (Image.new("RGB", (2, 2), (0, 255, 0)).convert("P"), "GIF", (0, 255, 0)),
    ],
)
def test_decode_image_converts_every_mode_to_rgb(image, file_format, color):
    pixels = decode_image(encode_image(image, file_format))
    np.testing.assert_array_equal(pixels, np.full((2, 2, 3), color))


def build_black_to_blue_profile():
    """Returns an ICC profile: a table from the 16 corners of CMYK to Lab, between linear curves."""
    corners = np.where(np.arange(16)[:, None] % 2, [75, 196, 16], [255, 128, 128]).astype("u1")
    curve = bytes(range(256))
    identity = (np.eye(3) * 2**16).astype(">i4").tobytes()
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + 4 * curve + corners.tobytes() + 3 * curve
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF"])
def test_decode_image_applies_a_cmyk_profile_unless_it_is_corrupt(file_format):
    black = Image.new("CMYK", (2, 2), (0, 0, 0, 255))
    content = encode_image(black, file_format, icc_profile=build_black_to_blue_profile())
    np.testing.assert_allclose(decode_image(content)[0, 0], (0, 0, 255), atol=12)
    assert not decode_image(encode_image(black, file_format, icc_profile=b"corrupt")).any()


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_decode_image_reads_the_first_frame(file_format):
    first_frame = Image.new("RGB", (4, 2), "red")
    second_frame = Image.new("RGB", (4, 2), "blue")
    content = encode_image(first_frame, file_format, save_all=True, append_images=[second_frame])
    np.testing.assert_allclose(decode_image(content), np.full((2, 4, 3), (255, 0, 0)), atol=3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an image"),
        (b"\0\0\0\x18ftypheic" + bytes(20), "corrupt"),
        (encode_image(make_noise_image(0))[:100], "corrupt"),
        (encode_png_with_declared_size(20_000, 15_000), "250 megapixels"),
        (encode_png_with_declared_size(90_000, 90_000), "250 megapixels"),
        (encode_png_with_declared_size(1, 70_000), "65,535 pixels a side"),
    ],
    ids=["empty", "heic", "truncated", "large", "huge", "long"],
)
def test_check_image_names_an_invalid_image(content, message):
    with pytest.raises(DatasetError, match=f"x.jpg: .*{message}"):
        check_image(content, "x.jpg")


@pytest.mark.filterwarnings("ignore:::PIL")
@settings(max_examples=200)
@given(st.integers(0, 2**16), st.sampled_from("JPEG PNG WEBP TIFF BMP GIF PPM JPEG2000".split()))
def test_corrupt_image_that_passes_check_image_decodes_at_the_reported_size(seed, file_format):
    content = corrupt_bytes(encode_image(make_noise_image(0), file_format), seed)
    try:
        size = check_image(content, "a")
    except DatasetError:
        return
    assert decode_image(content).shape == (*size, 3)


@pytest.mark.parametrize(
    "array",
    [np.zeros((4, 4, 3), complex), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 4, 3), np.uint8)],
)
def test_load_rgb_array_rejects_an_invalid_dtype_or_shape(array):
    with pytest.raises(ParameterError, match="must"):
        load_rgb_array(array)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i4", "i8", "f2", "f4", "f8"])
def test_load_rgb_array_accepts_any_numeric_dtype(dtype):
    pixels = make_noise_image(0)
    np.testing.assert_array_equal(load_rgb_array(pixels.astype(dtype)), pixels)
    np.testing.assert_array_equal(
        load_rgb_array(pixels[..., 0].astype(dtype)), pixels[..., [0] * 3]
    )


@pytest.mark.parametrize("file_format", ["PPM", "JPEG2000"])
def test_decode_image_reads_ppm_and_jpeg_2000(file_format):
    pixels = make_noise_image(0)
    np.testing.assert_array_equal(decode_image(encode_image(pixels, file_format)), pixels)
    gray = decode_image(encode_image(pixels[..., 0], file_format))
    np.testing.assert_array_equal(gray, pixels[..., [0] * 3])


def test_decode_image_reads_avif_with_the_major_brand_mif1():
    content = encode_image(make_noise_image(0), "AVIF")
    assert content[8:12] == b"avif"
    rebranded = content[:8] + b"mif1" + content[12:]
    np.testing.assert_array_equal(decode_image(rebranded), decode_image(content))


@pytest.mark.parametrize("brand", [b"heic", b"mif1"])
def test_decode_image_rotates_heic_once(brand):
    # 96 x 64: green above red on the left, and blue on the right. As in a phone's file, both the
    # container and EXIF hold a clockwise rotation by 90 degrees.
    content = Path(__file__).with_name("rotated.heic").read_bytes()
    content = content[:8] + brand + content[12:]
    pixels = decode_image(content)
    assert pixels.shape[:2] == check_image(content, "") == (96, 64)
    assert pixels[[10, 10, 85], [10, 54, 10]].argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "BMP", "GIF"])
def test_decoding_ignores_the_pixel_limit_of_the_process(file_format, monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = encode_image(make_noise_image(0, 32, 48), file_format, exif=exif)
    expected = decode_image(content)
    expected_thumbnail = decode_thumbnail(content, 8)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    np.testing.assert_array_equal(decode_image(content), expected)
    np.testing.assert_array_equal(decode_thumbnail(content, 8), expected_thumbnail)
    assert check_image(content, "") == expected.shape[:2]


def test_check_image_refuses_a_huge_jpeg_from_its_header():
    content = encode_image(make_noise_image(0), "JPEG")
    offset = content.index(b"\xff\xc0") + 5
    content = content[:offset] + struct.pack(">HH", 16_000, 16_000) + content[offset + 4 :]
    with pytest.raises(DatasetError, match="250 megapixels"):
        check_image(content, "x.jpg")


def test_decoding_leaves_the_global_state_of_pillow_unchanged():
    script = """
import io, warnings, numpy
from PIL import Image
Image.init()
def get_state():
    return Image.MAX_IMAGE_PIXELS, list(warnings.filters), dict(Image.OPEN)
expected = get_state()
from wsseg_tf.datasets.images import decode_image
for file_format in ("JPEG", "TIFF"):
    file = io.BytesIO()
    Image.new("L" if file_format == "JPEG" else "F", (4, 4)).save(file, file_format)
    decode_image(file.getvalue())
assert get_state() == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3])


def test_memory_error_becomes_a_dataset_error(monkeypatch):
    def raise_memory_error(image):
        raise MemoryError

    content = encode_image(make_noise_image(0))
    monkeypatch.setattr(ImageFile.ImageFile, "load", raise_memory_error)
    with pytest.raises(DatasetError, match=r"x\.png: not enough memory"):
        decode_image(content, "x.png")
