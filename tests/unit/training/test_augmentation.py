import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.training.augmentation import crop_with_padding, sample_crop_offset


@pytest.mark.parametrize(("size", "expected_tops"), [(5, {0, 1, 2}), (3, {0}), (2, {-1, 0})])
def test_crop_takes_every_offset_and_is_padded_outside_the_map(size, expected_tops):
    maps = np.arange(1, size * size + 1).reshape(size, size, 1)
    tops = set()
    for seed in range(20):
        offset = sample_crop_offset(tf.constant([size, size]), 3, [seed, 0]).numpy()
        top, left = offset
        expected = np.pad(maps[..., 0], 1)[top + 1 : top + 4, left + 1 : left + 4]
        crop = crop_with_padding(tf.constant(maps), offset, 3, padding_value=0)
        np.testing.assert_array_equal(crop[..., 0], expected)
        tops.add(top)
    assert tops == expected_tops
