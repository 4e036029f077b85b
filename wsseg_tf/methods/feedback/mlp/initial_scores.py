"""Round 0: CAMs times a class-agnostic objectness (Shimoda and Yanai, equation 10).

The objectness is a linear classifier that is trained on the attention of the trunk's class token.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.config.mlp_feedback import InitialScoreSettings, MlpClassifierSettings
from wsseg_tf.methods.feedback.mlp.layers import ImageClassifier
from wsseg_tf.methods.feedback.mlp.patch_bags import sample_patch_bags
from wsseg_tf.methods.feedback.records import ScoreMaps
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.ops.normalization import normalize_by_max
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.random_walk import RandomWalk
from wsseg_tf.ops.tracing import trace
from wsseg_tf.training.losses import SummedLoss
from wsseg_tf.training.trainer import TrainingTask

_BAG_SIZE = 256


class _Bag(NamedTuple):
    patch_tokens: tf.Tensor
    attention: tf.Tensor
    cls_token: tf.Tensor
    multi_hot_tags: tf.Tensor


def create_classifier_task(
    feature_dim: int, tag_count: int, settings: MlpClassifierSettings, seed: int
) -> TrainingTask[ImageClassifier]:
    """Returns the image classifier's task, whose source is pairs of features and `TagRecord`."""

    def make_bags(features: PatchFeatures, tags: TagRecord, positions: tf.Tensor) -> _Bag:
        bag_count = tf.shape(positions)[0]
        multi_hot_tags = tf.ensure_shape(tags.multi_hot, [tag_count])
        return _Bag(
            patch_tokens=tf.gather_nd(features.patch_tokens, positions),
            attention=tf.gather_nd(features.attention, positions),
            cls_token=tf.repeat(features.cls_token[None], bag_count, axis=0),
            multi_hot_tags=tf.repeat(multi_hot_tags[None], bag_count, axis=0),
        )

    def compute_loss(model: ImageClassifier, bags: _Bag) -> SummedLoss:
        patch_tokens = tf.cast(bags.patch_tokens, tf.float32)
        tag_logits = model(patch_tokens, bags.cls_token)
        tag_targets = tf.broadcast_to(bags.multi_hot_tags[:, None], tf.shape(tag_logits))
        tag_loss = tf.nn.sigmoid_cross_entropy_with_logits(tag_targets, tag_logits)

        is_salient = tf.cast(bags.attention > settings.salient_above, tf.float32)
        valid_mask = is_salient + tf.cast(bags.attention < settings.plain_below, tf.float32)
        logits = model.objectness_layer(patch_tokens)[..., 0]
        objectness_loss = valid_mask * tf.nn.sigmoid_cross_entropy_with_logits(is_salient, logits)

        losses = tf.reduce_mean(tag_loss, axis=[1, 2]) + tf.reduce_mean(objectness_loss, axis=1)
        return SummedLoss(tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32))

    return TrainingTask(
        build_model=functools.partial(
            ImageClassifier, feature_dim, tag_count, settings.top_share, seed
        ),
        make_examples=lambda dataset, seed: sample_patch_bags(dataset, make_bags, _BAG_SIZE, seed),
        compute_loss=compute_loss,
        schedule=settings.schedule,
        settings=(settings, tag_count),
    )


def create_initial_map_function(
    classifier: ImageClassifier,
    feature_spec: PatchFeatures,
    lacks_negatives: np.ndarray,
    settings: InitialScoreSettings,
) -> Callable[[PatchFeatures, TagRecord], ScoreMaps]:
    """Returns the function that gives an image's initial maps, each with a maximum of 1.

    Args:
        classifier: Gives the CAMs and the objectness.
        feature_spec: The trunk's.
        lacks_negatives: bool [all classes], True for a class that is in every image. Its CAM is
            meaningless, so its map is the objectness outside of the other classes' CAMs.
        settings: The power of the objectness, and the random walk that smooths the product.
    """

    @trace(input_signature=[feature_spec.patch_tokens, tf.TensorSpec([None], tf.int32)])
    def compute_maps(patch_tokens: tf.Tensor, tags: tf.Tensor) -> tf.Tensor:
        patch_tokens = tf.cast(patch_tokens, tf.float32)
        cams = normalize_by_max(tf.gather(classifier.compute_cams(patch_tokens), tags - 1))
        has_no_cam = tf.gather(lacks_negatives, tags - 1)[:, None, None]
        remainder = 1 - tf.reduce_max(tf.where(has_no_cam, 0.0, cams), axis=0)
        objectness = classifier.compute_objectness(patch_tokens)
        maps = tf.where(has_no_cam, remainder * objectness, cams * objectness**settings.prior_power)
        walk = RandomWalk(patch_tokens, settings.spread)
        return normalize_by_max(walk.propagate(maps, settings.spread.steps))

    def compute_initial_maps(features: PatchFeatures, tags: TagRecord) -> ScoreMaps:
        maps = compute_maps(features.patch_tokens, np.array(tags.indices, np.int32))
        return ScoreMaps(maps.numpy())

    return compute_initial_maps


def average_maps_in_proposals(item: tuple[Proposals, ScoreMaps], tags: TagRecord) -> np.ndarray:
    """Scores each proposal by the mean of each map inside it: [the image's tags, proposals]."""
    proposals, maps = item
    means: np.ndarray = proposals.sum_maps(maps.score_maps) / proposals.compute_areas()
    return means
