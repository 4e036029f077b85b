import numpy as np
import pytest

from tests.support.images import make_noise_image
from wsseg_tf.datasets.decoding.intensity import scale_to_8_bits

pytestmark = pytest.mark.filterwarnings("error")

SCENE = make_noise_image(0, 40, 60)
# The scene before quantization, in 0..1.
RADIANCE = (SCENE + np.random.default_rng(1).uniform(-0.5, 0.5, SCENE.shape)).clip(0, 255) / 255


def assert_scales_to(samples, expected, tolerance=0, rows=slice(None)):
    actual = scale_to_8_bits(samples).astype(int)
    np.testing.assert_allclose(actual[rows], expected[rows], atol=tolerance, rtol=0)


@pytest.mark.parametrize("divisor", [1, 3, 10])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_conversion_from_8_bits_is_undone(bits, divisor):
    scene = SCENE // divisor
    scaled = scene * ((2**bits - 1) / 255)
    for samples in (scene.astype("u2") << (bits - 8), scaled.round(), scaled + 1e-6):
        assert_scales_to(samples.astype("u2"), scene)


@pytest.mark.parametrize("scene", [SCENE // 100, SCENE * 0 + 7, SCENE // 255 * 255, SCENE[:1, :1]])
def test_any_8_bit_image_times_257_is_restored(scene):
    assert_scales_to(scene.astype("u2") * 257, scene)


@pytest.mark.parametrize("brightness", [1, 0.4])
@pytest.mark.parametrize(
    ("dtype", "white_level"), [("u2", 1023), ("u2", 4095), ("i2", 16383), ("u4", 65535), ("f4", 1)]
)
def test_standard_range_keeps_the_brightness(dtype, white_level, brightness):
    samples = (RADIANCE * brightness * white_level).astype(dtype)
    assert_scales_to(samples, SCENE * brightness, tolerance=1.5)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("f4", 270, 320),
        ("f4", 0, 0.002),
        ("f4", 0, 60),
        ("f8", -1, 1),
        ("f4", -30, -5),
        ("i2", -1024, 3071),
        ("u2", 29_000, 31_000),
        ("i4", 0, 10**6),
    ],
)
def test_other_range_is_stretched(dtype, black, white):
    assert_scales_to((black + RADIANCE * (white - black)).astype(dtype), SCENE, tolerance=1)


@pytest.mark.parametrize("no_data", [np.nan, np.inf, -9999, -999, -1, -3.4e38, 9.97e36])
@pytest.mark.parametrize(("black", "white"), [(0, 1), (0, 255), (270, 320)])
def test_no_data_is_black_and_does_not_change_the_range(black, white, no_data):
    samples = (black + RADIANCE * (white - black)).astype("f4")
    samples[:10] = no_data
    assert_scales_to(samples, SCENE, tolerance=1, rows=slice(10, None))
    assert scale_to_8_bits(samples)[:10].max() == 0


@pytest.mark.parametrize(
    ("dtype", "black", "white", "hot_value"),
    [("u2", 0, 1023, 4095), ("u2", 0, 4095, 65535), ("f4", 0, 1, 500), ("f4", 270, 320, 1e6)],
)
def test_hot_pixel_does_not_change_the_range(dtype, black, white, hot_value):
    samples = (black + RADIANCE * (white - black)).astype(dtype)
    samples[0, :2] = hot_value
    assert_scales_to(samples, SCENE, tolerance=1, rows=slice(1, None))


def test_whole_numbers_with_a_negative_measurement_are_not_8_bit_levels():
    samples = (SCENE // 4).astype("f4")
    assert scale_to_8_bits(samples).max() == 63
    samples[0, 0] = -2
    assert scale_to_8_bits(samples).max() == 255


def test_small_object_on_a_constant_background_is_not_an_outlier():
    samples = np.zeros((100, 100, 1), "u2")
    samples[0, :2, 0] = (2048, 4095)
    assert scale_to_8_bits(samples)[0, :3, 0].tolist() == [128, 255, 0]


@pytest.mark.parametrize(("value", "expected"), [(np.nan, 0), (0.2, 51), (-5, 0), (1e9, 0)])
def test_constant_image_is_scaled(value, expected):
    assert (scale_to_8_bits(np.full((3, 3, 1), value)) == expected).all()
