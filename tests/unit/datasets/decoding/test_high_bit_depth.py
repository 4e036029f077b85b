import imagecodecs
import numpy as np
import pytest

from tests.support.images import make_noise_image
from tests.support.rasters import encode_16_bit_png, encode_tiff
from wsseg_tf.datasets.images import (
    check_image,
    convert_to_rgb_array,
    decode_image,
    decode_thumbnail,
    open_image,
)
from wsseg_tf.datasets.masks import decode_mask

SCENE = make_noise_image(0, 16, 24)


def encode_netpbm(samples):
    magic = "P6" if samples.ndim == 3 else "P5"
    return f"{magic} 24 16 65535\n".encode() + samples.astype(">u2").tobytes()


def encode_jpeg_2000(samples):
    return bytes(imagecodecs.jpeg2k_encode(samples, reversible=True))


@pytest.mark.parametrize(
    "encode", [encode_16_bit_png, encode_tiff, encode_netpbm, encode_jpeg_2000]
)
@pytest.mark.parametrize("scene", [SCENE, SCENE[..., 0]], ids=["color", "gray"])
@pytest.mark.parametrize("step", [4, 16, 257])
def test_16_bit_file_shows_the_8_bit_scene(encode, scene, step):
    content = encode(scene.astype("u2") * step)
    expected = np.broadcast_to(np.atleast_3d(scene), SCENE.shape)
    np.testing.assert_array_equal(decode_image(content), expected)
    np.testing.assert_array_equal(decode_thumbnail(content, 100), expected)
    with open_image(content, "") as image:
        np.testing.assert_array_equal(convert_to_rgb_array(image), expected)
    assert check_image(content, "") == (16, 24)


def test_labels_of_a_16_bit_mask_are_not_scaled():
    labels = SCENE[..., 0] % 3
    np.testing.assert_array_equal(decode_mask(encode_16_bit_png(labels), "", 3), labels)
