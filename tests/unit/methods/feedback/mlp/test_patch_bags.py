from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.methods.feedback.mlp.patch_bags import sample_patch_bags
from wsseg_tf.models.trunk import PatchFeatures


class Bag(NamedTuple):
    patch_tokens: tf.Tensor
    labels: tf.Tensor
    cls_token: tf.Tensor


def make_bags(features, labels, positions):
    return Bag(
        patch_tokens=tf.gather_nd(features.patch_tokens, positions),
        labels=tf.gather_nd(labels, positions),
        cls_token=tf.repeat(features.cls_token, tf.shape(positions)[0]),
    )


def test_bags_hold_each_patch_once_with_its_own_label():
    grid = np.arange(24).reshape(4, 6)
    features = PatchFeatures(patch_tokens=grid, cls_token=7, attention=0)
    dataset = tf.data.Dataset.from_tensors((features, -grid))
    (bags,) = sample_patch_bags(dataset, make_bags, bag_size=8, seed=0).batch(9).as_numpy_iterator()
    assert sorted(bags.patch_tokens.ravel()) == list(range(24))
    np.testing.assert_array_equal(bags.labels, -bags.patch_tokens)
    assert bags.cls_token.tolist() == [7, 7, 7]
