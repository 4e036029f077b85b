"""Samples fixed-size bags of patches, so that images of any shape batch without padding."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from wsseg_tf.models.trunk import PatchFeatures

# The shuffle buffer: a few hundred images, at about 1 kB per patch.
_SHUFFLE_BUFFER_PATCHES = 100_000
# A short schedule should still see many images.
_MAX_BAGS_PER_IMAGE = 3


def sample_patch_bags(
    dataset: tf.data.Dataset, make_bags: Callable[..., NamedTuple], bag_size: int, seed: int
) -> tf.data.Dataset:
    """Partitions each image's patches at random into bags, and shuffles the bags of many images.

    Args:
        dataset: Pairs of `PatchFeatures` and a target.
        make_bags: Takes the pair and the patches' (row, column), int32 [bags, bag_size, 2]. It
            returns a record of tensors with the leading axis `bags`.
        bag_size: The number of patches per bag. An image with fewer repeats some.
        seed: Of the partition and of the shuffle.

    Returns:
        A dataset of single bags.
    """

    def partition_patches(index: tf.Tensor, pair: tuple[PatchFeatures, object]) -> NamedTuple:
        features, target = pair
        row_count, column_count = tf.unstack(tf.shape(features.patch_tokens)[:2])
        patch_count = row_count * column_count
        nearest_bag_count = (patch_count + bag_size // 2) // bag_size
        bag_count = tf.clip_by_value(nearest_bag_count, 1, _MAX_BAGS_PER_IMAGE)
        image_seed = tf.stack([tf.cast(seed, tf.int64), index])
        permutation = tf.argsort(tf.random.stateless_uniform([patch_count], image_seed))
        slots = tf.reshape(tf.range(bag_count * bag_size) % patch_count, [bag_count, bag_size])
        patch_indices = tf.gather(permutation, slots)
        positions = tf.stack([patch_indices // column_count, patch_indices % column_count], axis=-1)
        return make_bags(features, target, positions)

    bags = dataset.enumerate().map(partition_patches).unbatch()
    return bags.shuffle(_SHUFFLE_BUFFER_PATCHES // bag_size, seed=seed)
