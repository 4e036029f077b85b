import io

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support.corruption import corrupt_bytes
from tests.support.images import make_noise_image
from tests.support.rasters import encode_tiff
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.images import check_image, convert_to_rgb_array, decode_image, inspect_image

SCENE = make_noise_image(0, 32, 48)
SIX_BANDS = np.dstack([SCENE, make_noise_image(1, 32, 48)])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"planarconfig": "separate"},
        {"tile": (16, 32), "compression": "zstd"},
        {"compression": "lzw", "predictor": True},
        {"compression": "lerc"},
        {"byteorder": ">", "bigtiff": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("samples", [SCENE / np.float32(255), SIX_BANDS.astype("u2") * 16])
def test_any_layout_shows_the_first_three_bands(samples, options):
    content = encode_tiff(samples, **options)
    np.testing.assert_array_equal(decode_image(content), SCENE)
    assert inspect_image(content, "") == ((32, 48), samples.shape[2] > 3)


@pytest.mark.parametrize("role", ["description", "colorinterp"])
def test_bands_that_the_metadata_names_are_shown(role):
    items = [
        f'<Item name="{role.upper()}" sample="{index}" role="{role}">{name}</Item>'
        for index, name in enumerate(["Coastal", "Blue", "Green", "Red"])
    ]
    metadata = f"<GDALMetadata>{''.join(items)}</GDALMetadata>"
    content = encode_tiff(SIX_BANDS, extratags=[(42112, "s", 0, metadata)])
    np.testing.assert_array_equal(decode_image(content), SIX_BANDS[..., [3, 2, 1]])


@pytest.mark.parametrize(("dtype", "step"), [("u1", 1), ("u2", 16)])
def test_infrared_band_tagged_as_alpha_is_not_composited(dtype, step):
    samples = SIX_BANDS[..., :4].astype(dtype) * step
    content = encode_tiff(samples, photometric="rgb", extrasamples=["unassalpha"])
    np.testing.assert_array_equal(decode_image(content), SCENE)
    assert inspect_image(content, "").has_unused_bands


@pytest.mark.parametrize(
    ("photometric", "alpha_type"),
    [("rgb", "unassalpha"), ("rgb", "assocalpha"), ("minisblack", "unassalpha")],
)
def test_real_alpha_is_composited_as_pillow_reads_it(photometric, alpha_type):
    alpha = np.full((32, 48), 255, "u1")
    alpha[:8] = 0
    alpha[8:12] = SIX_BANDS[8:12, :, 3]
    samples = np.dstack([SCENE if photometric == "rgb" else SCENE[..., 0], alpha])
    options = {"photometric": photometric, "extrasamples": [alpha_type]}
    content = encode_tiff(samples, **options)
    expected = convert_to_rgb_array(Image.open(io.BytesIO(content)))
    assert (expected[:8] == 255).all()
    np.testing.assert_array_equal(decode_image(content), expected)
    assert not inspect_image(content, "").has_unused_bands
    content = encode_tiff(samples.astype("u2") * 257, **options)
    np.testing.assert_array_equal(decode_image(content), expected)


@pytest.mark.parametrize("white_level", [4095, 65535])
def test_white_is_zero_is_inverted(white_level):
    samples = ((255 - SCENE[..., 0]) * (white_level / 255)).round().astype("u2")
    content = encode_tiff(samples, photometric="miniswhite")
    np.testing.assert_array_equal(decode_image(content)[..., 0], SCENE[..., 0])


@pytest.mark.parametrize(("dtype", "no_data"), [("u2", "60000"), ("f4", "1234.56"), ("f4", "nan")])
def test_declared_no_data_is_black(dtype, no_data):
    samples = SCENE.astype(dtype)
    samples[:10] = float(no_data)
    pixels = decode_image(encode_tiff(samples, extratags=[(42113, "s", 0, no_data)]))
    np.testing.assert_array_equal(pixels[10:], SCENE[10:])
    assert not pixels[:10].any()


def test_orientation_is_applied():
    content = encode_tiff(SIX_BANDS, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(decode_image(content), np.rot90(SCENE, -1))
    assert check_image(content, "") == (48, 32)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"ImageWidth": 60_000, "ImageLength": 60_000}, "250 megapixels"),
        ({"SamplesPerPixel": 60_000}, "60,000 bands"),
        ({"ImageWidth": 15_000, "ImageLength": 15_000}, "2 GB"),
        ({"TileWidth": 2**20, "TileLength": 2**20}, "2 GB"),
        ({"ImageWidth": 9_000, "ImageLength": 9_000}, "more strips or tiles"),
    ],
)
def test_declared_size_is_refused_from_the_header(tags, message):
    file = io.BytesIO(encode_tiff(SIX_BANDS.astype("u2"), tile=(16, 16), metadata=None))
    with tifffile.TiffFile(file) as tiff:
        for name, value in tags.items():
            tiff.pages.first.tags[name].overwrite(value)
    with pytest.raises(DatasetError, match=f"x.tif: .*{message}"):
        check_image(file.getvalue(), "x.tif")


@pytest.mark.filterwarnings("ignore:::PIL")
@settings(max_examples=200)
@given(st.integers(0, 2**16), st.sampled_from([None, "zlib"]), st.sampled_from(["u2", "f4"]))
def test_corrupt_file_that_passes_check_image_decodes(seed, compression, dtype):
    samples = SIX_BANDS[:2, :2].astype(dtype)
    content = corrupt_bytes(encode_tiff(samples, compression=compression), seed)
    try:
        size = check_image(content, "a")
    except DatasetError:
        return
    assert decode_image(content).shape == (*size, 3)
