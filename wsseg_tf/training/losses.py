"""Loss functions. Each returns a sum and a count, so that replicas can average over all devices."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.datasets.classes import IGNORE_INDEX

# A binary target that does not contribute to the loss.
IGNORE_TARGET = -1


class SummedLoss(NamedTuple):
    """The `total` loss over `target_count` valid targets. Both are float32 scalars."""

    total: tf.Tensor
    target_count: tf.Tensor


def compute_softmax_loss(
    labels: tf.Tensor, logits: tf.Tensor, class_weights: np.ndarray | None = None
) -> SummedLoss:
    """Returns the softmax cross-entropy.

    Args:
        labels: Integers [...]. Those equal to `IGNORE_INDEX` are skipped.
        logits: [..., labels].
        class_weights: [labels], or None for equal weights.
    """
    valid_mask = tf.cast(labels, tf.int32) != IGNORE_INDEX
    labels = tf.where(valid_mask, tf.cast(labels, tf.int32), 0)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    if class_weights is not None:
        losses *= tf.gather(class_weights, labels)
    return _sum_valid_losses(losses, valid_mask)


def compute_class_weights(tag_frequencies: np.ndarray, power: float) -> np.ndarray:
    """Returns inverse-frequency weights, float32 [labels].

    The background has weight 1, and so has the frequency-weighted mean of the tags.

    Args:
        tag_frequencies: [tags], the fraction of the images that have each tag.
        power: The exponent of the inverse frequency. 0 gives equal weights.
    """
    weights = np.where(tag_frequencies > 0, tag_frequencies, 1) ** -power
    return np.array([1, *weights / np.average(weights, weights=tag_frequencies)], np.float32)


def compute_sigmoid_loss(targets: tf.Tensor, logits: tf.Tensor) -> SummedLoss:
    """Returns the binary cross-entropy. `targets` are 0, 1 or `IGNORE_TARGET`, like `logits`."""
    targets = tf.cast(targets, tf.float32)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
    return _sum_valid_losses(losses, targets != IGNORE_TARGET)


def compute_caffe_sigmoid_loss(targets: tf.Tensor, logits: tf.Tensor) -> SummedLoss:
    """`compute_sigmoid_loss` of [batch, tags], summed over the tags as in Caffe.

    Published learning rates assume this normalization.
    """
    loss = compute_sigmoid_loss(targets, logits)
    return SummedLoss(loss.total, loss.target_count / logits.shape[-1])


def _sum_valid_losses(losses: tf.Tensor, valid_mask: tf.Tensor) -> SummedLoss:
    total = tf.reduce_sum(tf.where(valid_mask, losses, 0))
    return SummedLoss(total, tf.reduce_sum(tf.cast(valid_mask, tf.float32)))
