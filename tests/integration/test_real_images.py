"""The default recipe on PASCAL VOC images, with its pretrained trunk, which is downloaded once."""

import numpy as np
import pytest

import wsseg_tf
from tests.support.files import write_file
from tests.support.rasters import encode_16_bit_png, encode_tiff
from wsseg_tf import DataSource
from wsseg_tf.datasets.images import load_rgb_array


@pytest.fixture(scope="module")
def tune_split(real_data_directory):
    """100 images with ground truth."""
    return DataSource(real_data_directory / "voc", "tune")


@pytest.fixture(scope="module")
def voc_run(real_data_directory, tune_split, tmp_path_factory):
    """A run on 300 images, at a low resolution for speed."""
    directory = tmp_path_factory.mktemp("voc")
    image_root = real_data_directory / "tagged"
    header, *rows = (image_root / "tags.csv").read_text().splitlines()
    table_path = write_file(directory / "tags.csv", "\n".join([header, *rows[:300]]))
    data = DataSource(table_path, image_root=image_root)
    settings = {"trunk.long_side": 280}
    return wsseg_tf.train(data, directory / "run", val_data=tune_split, settings=settings)


def test_300_images_train_20_classes(voc_run):
    assert len(voc_run.classes) == 20
    assert voc_run.scores.miou >= 60


def test_crf_matches_pydensecrf_at_full_resolution(voc_run, tune_split):
    pytest.importorskip("pydensecrf")
    reference_settings = {"crf.engine": "pydensecrf", "crf.long_side": 2048}
    reference = wsseg_tf.evaluate(tune_split, model=voc_run.path, settings=reference_settings)
    without_crf = wsseg_tf.evaluate(tune_split, model=voc_run.path, settings={"crf.passes": 0})
    # The measured gap is 0.26, and 0.24 with oneDNN.
    assert voc_run.scores.miou >= reference.miou - 0.3
    assert voc_run.scores.miou > without_crf.miou + 1


def test_scene_gets_the_same_mask_at_any_bit_depth(voc_run, real_data_directory, tmp_path):
    segmenter = wsseg_tf.Segmenter.load(voc_run.path)
    image_paths = sorted((real_data_directory / "tagged" / "images").iterdir())
    for path in image_paths[:3]:
        image = load_rgb_array(path)
        floats = np.float32(image / 255)
        floats[0, 0] = -3.4e38  # No data.
        files = {
            "10.png": encode_16_bit_png(image * (1023 / 255)),
            "12.tif": encode_tiff(np.uint16(image) << 4),
            "float.tif": encode_tiff(floats),
        }
        expected = segmenter(image).labels
        assert expected.any()
        for name, content in files.items():
            labels = segmenter(write_file(tmp_path / name, content)).labels
            intersection = np.sum((labels == expected) & (expected > 0))
            assert intersection / np.sum((labels > 0) | (expected > 0)) >= 0.97, name
