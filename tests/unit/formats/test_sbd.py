import numpy as np

from tests.support.files import write_file
from tests.support.images import write_noise_images
from tests.support.matlab import encode_sbd_mask
from tests.support.raw_datasets import get_tags_by_name
from wsseg_tf.formats.data_source import DataSource


def test_published_layout_gives_tags_and_masks(tmp_path):
    labels = np.pad([[8, 12]], ((0, 7), (0, 10))).astype(np.uint8)
    write_noise_images(tmp_path / "img", "a.jpg", "b.jpg")
    write_file(tmp_path / "cls" / "a.mat", encode_sbd_mask(labels))
    write_file(tmp_path / "train.txt", "a\n")
    write_file(tmp_path / "val.txt", "b\n")
    dataset = DataSource(tmp_path, "train").read()
    assert get_tags_by_name(dataset) == {"a.jpg": ["cat", "dog"]}
    np.testing.assert_array_equal(dataset.ground_truth.masks["a.jpg"](), labels)
    assert "b.mat is missing" in DataSource(tmp_path, "val").read().errors[0]
