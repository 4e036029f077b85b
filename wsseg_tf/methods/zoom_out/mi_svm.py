"""mi-SVM (Andrews et al.): a linear SVM per tag, from images as bags of superpixels.

Bags are streamed, since at full size those of one tag would take 26 GB.
"""

import enum
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import SGDClassifier

from wsseg_tf.config.saliency import MiSvmSettings

# The instances of this many bags are shuffled together.
_BAGS_PER_CHUNK = 64


class BagLabel(enum.IntEnum):
    """The role of an image in the training of one tag's SVM."""

    NEGATIVE = -1
    UNUSED = 0
    POSITIVE = 1


class LinearSvms(NamedTuple):
    """One SVM per tag: `kernel` is float32 [features, tags], and `bias` is float32 [tags]."""

    kernel: np.ndarray
    bias: np.ndarray

    def score_instances(self, instances: np.ndarray) -> np.ndarray:
        """Maps [instances, features] to decision values [instances, tags]."""
        scores: np.ndarray = instances @ self.kernel + self.bias
        return scores


def initialize_svms(feature_dim: int, tag_count: int) -> LinearSvms:
    """Returns mi-SVM's initialization, in which every instance of a positive bag is positive."""
    kernel = np.zeros((feature_dim, tag_count), np.float32)
    return LinearSvms(kernel, np.ones(tag_count, np.float32))


def sample_bags(tag_matrix: np.ndarray, settings: MiSvmSettings, seed: int) -> np.ndarray:
    """Maps bool [images, tags] to `BagLabel`s, int8 [images, tags], within the settings' counts."""
    rng = np.random.default_rng(seed)
    bag_labels = np.full(tag_matrix.shape, BagLabel.UNUSED, np.int8)
    for tag, has_tag in enumerate(tag_matrix.T):
        positives = rng.permutation(np.flatnonzero(has_tag))[: settings.positives]
        negatives = rng.permutation(np.flatnonzero(~has_tag))[: settings.negatives]
        bag_labels[positives, tag] = BagLabel.POSITIVE
        bag_labels[negatives, tag] = BagLabel.NEGATIVE
    return bag_labels


def impute_instance_labels(scores: np.ndarray) -> np.ndarray:
    """Labels a positive bag's instances by the sign of `scores` [instances], as bool [instances].

    The instance with the highest score is always positive.
    """
    labels: np.ndarray = scores >= min(scores.max(), 0)
    return labels


def refit_svms(
    svms: LinearSvms,
    bags: Iterable[np.ndarray],
    bag_labels: np.ndarray,
    settings: MiSvmSettings,
    seed: int,
) -> LinearSvms:
    """Runs one iteration: `svms` label the instances, and new SVMs train on those labels.

    Args:
        svms: The previous iteration's result.
        bags: Each image's instances, float32 [instances, features].
        bag_labels: The result of `sample_bags`.
        settings: The subsampling of negatives, and the settings of SGD.
        seed: Of both.
    """
    rng = np.random.default_rng(seed)
    positive_counts = (bag_labels == BagLabel.POSITIVE).sum(axis=0)
    negative_counts = (bag_labels == BagLabel.NEGATIVE).sum(axis=0)
    negative_fractions = settings.negative_ratio * positive_counts / np.maximum(negative_counts, 1)
    classifiers = [_build_classifier(settings, seed) for _ in svms.bias]

    labeled_bags = zip(bags, bag_labels, strict=True)
    while chunk := list(itertools.islice(labeled_bags, _BAGS_PER_CHUNK)):
        chunk_scores = [svms.score_instances(instances) for instances, _ in chunk]
        for tag, classifier in enumerate(classifiers):
            examples = []
            for (instances, labels), scores in zip(chunk, chunk_scores, strict=True):
                if labels[tag] == BagLabel.POSITIVE:
                    examples.append((instances, impute_instance_labels(scores[:, tag])))
                elif labels[tag] == BagLabel.NEGATIVE:
                    examples.append(_sample_negatives(instances, negative_fractions[tag], rng))
            if examples:
                features, targets = map(np.concatenate, zip(*examples, strict=True))
                classifier.partial_fit(features, targets, classes=[False, True])

    kernel = np.stack([classifier.coef_[0] for classifier in classifiers], axis=1)
    bias = np.concatenate([classifier.intercept_ for classifier in classifiers])
    return LinearSvms(kernel.astype(np.float32), bias.astype(np.float32))


def _build_classifier(settings: MiSvmSettings, seed: int) -> SGDClassifier:
    return SGDClassifier(
        loss="hinge",
        alpha=settings.regularisation,
        learning_rate="constant",
        eta0=settings.learning_rate,
        average=True,
        random_state=seed,
    )


def _sample_negatives(
    instances: np.ndarray, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    indices = rng.permutation(len(instances))[: max(round(fraction * len(instances)), 1)]
    return instances[indices], np.zeros(len(indices), bool)
