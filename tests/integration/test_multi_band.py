"""Multi-band images whose objects are visible only in the later bands."""

import logging

import numpy as np
import pytest

import wsseg_tf
from tests.support.files import write_file
from tests.support.images import decode_labels, draw_squares, write_squares
from tests.support.rasters import encode_tiff
from wsseg_tf.datasets.images import load_rgb_array

BANDS = [6, 5, 4]


def add_blank_bands(image):
    """Returns six bands in which `BANDS` show `image`, and the first three show nothing."""
    return np.dstack([np.full_like(image, 128), image[..., ::-1]])


def convert_to_multi_band(directory):
    for path in (directory / "images").glob("*.png"):
        write_file(path.with_suffix(".tif"), encode_tiff(add_blank_bands(load_rgb_array(path))))
        path.unlink()
    table_path = directory / "tags.csv"
    write_file(table_path, table_path.read_text().replace(".png", ".tif"))
    return directory


@pytest.fixture(scope="module")
def multi_band_val_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("val")
    return convert_to_multi_band(write_squares(directory, 4, first_seed=100, with_masks=True))


@pytest.fixture(scope="module")
def run(quick_recipe, multi_band_val_directory, tmp_path_factory):
    directory = convert_to_multi_band(write_squares(tmp_path_factory.mktemp("train"), 32))
    return wsseg_tf.train(
        directory,
        tmp_path_factory.mktemp("run"),
        recipe=quick_recipe,
        settings={"images.bands": BANDS},
        val_data=multi_band_val_directory,
    )


def test_training_validation_and_evaluation_see_the_bands(run, multi_band_val_directory):
    assert run.scores.miou > 70
    assert wsseg_tf.evaluate(multi_band_val_directory, model=run.path) == run.scores


def test_every_interface_gives_the_mask_of_the_rgb_image(run, multi_band_val_directory, tmp_path):
    image, _ = draw_squares(102, ["red", "blue"])
    expected = wsseg_tf.Segmenter.load(run.path, {"images.bands": []})(image).labels
    assert np.unique(expected).tolist() == [0, 1, 2]
    path = multi_band_val_directory / "images" / "2.tif"
    segmenter = wsseg_tf.Segmenter.load(run.path)
    wsseg_tf.predict(run.path, path, tmp_path)
    np.testing.assert_array_equal(decode_labels((tmp_path / "2.png").read_bytes()), expected)
    np.testing.assert_array_equal(segmenter(path).labels, expected)
    np.testing.assert_array_equal(segmenter(add_blank_bands(image)).labels, expected)


def test_unused_bands_and_export_give_warnings(run, multi_band_val_directory, tmp_path, caplog):
    images = multi_band_val_directory / "images"
    with caplog.at_level(logging.WARNING, "wsseg_tf"):
        wsseg_tf.predict(run.path, images, tmp_path / "masks", settings={"images.bands": []})
        wsseg_tf.export(run.path, tmp_path / "models")
    assert "4 of the images, such as 0.tif, have bands that are not used" in caplog.text
    assert "Send it only the bands [6, 5, 4]" in caplog.text
