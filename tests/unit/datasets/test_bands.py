import pickle

import numpy as np
import pytest

from tests.support.files import write_file
from tests.support.images import encode_image, make_noise_image
from tests.support.rasters import encode_tiff
from wsseg_tf.core.errors import DatasetError, ParameterError
from wsseg_tf.datasets.bands import format_unused_bands_note, select_bands
from wsseg_tf.datasets.discovery import read_images
from wsseg_tf.datasets.images import decode_image, inspect_image, load_rgb_array
from wsseg_tf.datasets.validation import validate_images

SAMPLES = np.dstack([make_noise_image(0), make_noise_image(1)])
FLOAT_SAMPLES = SAMPLES / np.float32(255)


@pytest.mark.parametrize("bands", [(3, 1, 2), (2,)])
@pytest.mark.parametrize(
    "content",
    [
        encode_tiff(SAMPLES),
        encode_tiff(np.rot90(FLOAT_SAMPLES), extratags=[(274, "H", 1, 6)]),
        encode_tiff(255 - SAMPLES, photometric="miniswhite"),
        encode_image(SAMPLES[..., :4]),
    ],
    ids=["uint8", "rotated floats", "inverted", "PNG"],
)
def test_dataset_and_path_show_the_selected_bands(content, bands, tmp_path):
    path = tmp_path / "a.tif"
    write_file(path, content)
    expected = np.broadcast_to(SAMPLES[..., np.subtract(bands, 1)], (8, 12, 3))
    dataset = pickle.loads(pickle.dumps(select_bands(read_images(path), bands)))
    selected = dataset.images[0].read()
    assert selected == dataset.images[0].read()
    np.testing.assert_array_equal(decode_image(selected), expected)
    assert inspect_image(selected, "") == ((8, 12), False)
    np.testing.assert_array_equal(load_rgb_array(path, bands), expected)


def test_selection_keeps_the_no_data_value(tmp_path):
    samples = SAMPLES.astype("u2")
    samples[:4] = 60_000
    write_file(tmp_path / "a.tif", encode_tiff(samples, extratags=[(42113, "s", 0, "60000")]))
    pixels = decode_image(select_bands(read_images(tmp_path), [6, 5, 4]).images[0].read())
    np.testing.assert_array_equal(pixels[4:], SAMPLES[4:, :, [5, 4, 3]])


def test_array_with_many_channels_needs_bands():
    np.testing.assert_array_equal(load_rgb_array(FLOAT_SAMPLES, [6, 1, 2]), SAMPLES[..., [5, 0, 1]])
    with pytest.raises(ParameterError, match=r"images\.bands"):
        load_rgb_array(FLOAT_SAMPLES)


@pytest.mark.parametrize("bands", [[1, 2], [0], [1, 2, -3], [1.5], "rgb"])
def test_invalid_bands_are_rejected(bands):
    with pytest.raises(ParameterError, match="one or three band numbers"):
        load_rgb_array(SAMPLES, bands)


def test_missing_band_names_the_image(tmp_path):
    write_file(tmp_path / "a.tif", encode_tiff(SAMPLES))
    with pytest.raises(DatasetError, match=r"a\.tif: has no band 7\. Its band count is 6"):
        select_bands(read_images(tmp_path), [7]).images[0].read()


def test_unused_bands_give_one_note(tmp_path):
    for name, samples in {"a.tif": SAMPLES, "b.tif": SAMPLES, "c.tif": SAMPLES[..., :3]}.items():
        write_file(tmp_path / name, encode_tiff(samples))
    images, _ = validate_images(read_images(tmp_path))
    assert format_unused_bands_note(images[2:]) == ()
    (note,) = format_unused_bands_note(images)
    assert "2 of the images, such as a.tif" in note
    assert "images.bands" in note
