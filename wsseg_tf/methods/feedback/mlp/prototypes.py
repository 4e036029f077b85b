"""Class prototypes in closed form: Fisher's discriminant of each class against its context.

An image classifier responds to an object's most discriminative parts and to co-occurring context.
The mean of a class's patches covers the whole object, and subtracting the mean background of the
same images cancels the context, such as the rails under a train.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.config.mlp_feedback import PrototypeSettings
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.progress import update_progress
from wsseg_tf.execution.sources import Source, read_all
from wsseg_tf.execution.stage import Stage
from wsseg_tf.methods.feedback.mlp.layers import Prototypes
from wsseg_tf.methods.feedback.records import PseudoMask
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.ops.tracing import trace

LabeledFeatures = tuple[tuple[PatchFeatures, PseudoMask], TagRecord]

# The covariance needs far fewer patches than the mean of a rare class does.
_COVARIANCE_STRIDE = 11
# Each class's context mean is shrunk towards the global background mean, with this pseudo-count.
_CONTEXT_PRIOR_COUNT = 10
# The ridge, as a fraction of the mean eigenvalue of the covariance.
_RIDGE = 0.1


class FeatureMoments(NamedTuple):
    """Sums over patch features. Each feature has a 1 prepended, so entry 0 is a count.

    Attributes:
        label_sums: [labels, 1 + feature_dim], over the patches of each label.
        context_sums: [tags, 1 + feature_dim], over the background of the images with each tag.
        outer_products: [1 + feature_dim, 1 + feature_dim], over a sample of all patches.
    """

    label_sums: np.ndarray
    context_sums: np.ndarray
    outer_products: np.ndarray


def fit_prototypes(
    model: Prototypes,
    source: Source[LabeledFeatures],
    settings: PrototypeSettings,
    work_directory: Path,
    stage_id: str,
) -> str:
    """Sets the weights of `model` from one pass over the images, which it reports as progress.

    Args:
        model: Receives the weights.
        source: Each image's features, pseudo-mask and tags.
        settings: The whitening.
        work_directory: Where the moments are stored.
        stage_id: Names their stage.

    Returns:
        A fingerprint of the weights and the settings.
    """
    feature_dim, tag_count = model.discriminant.kernel.shape
    stage = Stage(work_directory, stage_id, FeatureMoments, tag_count)
    moments, fingerprint = stage.reduce(
        lambda: _accumulate_moments(source, feature_dim, tag_count), source, sum(source.sizes)
    )
    model.set_weights(solve_discriminants(moments, settings.whitening))
    return compute_fingerprint(fingerprint, settings)


def solve_discriminants(moments: FeatureMoments, whitening: float) -> list[np.ndarray]:
    """Returns discriminants that score each class's mean 1, and its context's mean 0.

    Args:
        moments: The sums over the dataset.
        whitening: The power of the inverse covariance. 1 is Fisher's; 0 compares plain means.

    Returns:
        The kernel [feature_dim, tags] and the bias [tags].
    """
    label_sums, context_sums, outer_products = moments
    mean = _divide_by_count(outer_products[0])
    covariance = outer_products[1:, 1:] / outer_products[0, 0] - np.outer(mean, mean)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    eigenvalues = np.maximum(eigenvalues, 0) + _RIDGE * max(eigenvalues.mean(), 1e-6)

    prior_sums = _CONTEXT_PRIOR_COUNT * label_sums[0] / max(label_sums[0, 0], 1)
    context_means = _divide_by_count(context_sums + prior_sums)
    has_patches = label_sums[1:, :1] > 0
    contrast = np.where(has_patches, _divide_by_count(label_sums[1:]) - context_means, 0)
    kernel = (contrast @ eigenvectors * eigenvalues**-whitening) @ eigenvectors.T
    kernel /= np.maximum(np.vecdot(kernel, contrast), 1e-12)[:, None]
    return [kernel.T, -np.vecdot(kernel, context_means)]


def _accumulate_moments(
    source: Source[LabeledFeatures], feature_dim: int, tag_count: int
) -> FeatureMoments:
    signature = [
        tf.TensorSpec([None, None, feature_dim], tf.float16),
        tf.TensorSpec([None, None], tf.uint8),
        tf.TensorSpec([tag_count]),
    ]

    @trace(input_signature=signature)
    def compute_moments(
        patch_tokens: tf.Tensor, labels: tf.Tensor, multi_hot_tags: tf.Tensor
    ) -> FeatureMoments:
        points = tf.cast(tf.reshape(patch_tokens, [-1, feature_dim]), tf.float32)
        points = tf.concat([tf.ones_like(points[:, :1]), points], axis=1)
        one_hot_labels = tf.one_hot(tf.reshape(labels, [-1]), tag_count + 1)
        label_sums = tf.matmul(one_hot_labels, points, transpose_a=True)
        sample = points[::_COVARIANCE_STRIDE]
        return FeatureMoments(
            label_sums=label_sums,
            context_sums=multi_hot_tags[:, None] * label_sums[0],
            outer_products=tf.matmul(sample, sample, transpose_a=True),
        )

    def compute_weighted_moments(item: LabeledFeatures) -> list[np.ndarray]:
        (features, mask), tags = item
        moments = compute_moments(features.patch_tokens, mask.labels, tags.multi_hot)
        return [mask.repeat_count * values.numpy().astype(np.float64) for values in moments]

    size = 1 + feature_dim
    totals = FeatureMoments(
        np.zeros((tag_count + 1, size)), np.zeros((tag_count, size)), np.zeros((size, size))
    )
    for moments in parallel_map(compute_weighted_moments, read_all(source)):
        for total, values in zip(totals, moments, strict=True):
            total += values
        update_progress()
    return totals


def _divide_by_count(sums: np.ndarray) -> np.ndarray:
    means: np.ndarray = sums[..., 1:] / np.maximum(sums[..., :1], 1)
    return means
