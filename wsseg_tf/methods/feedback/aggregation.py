"""Proposal aggregation (Qi et al., section 4.1): from scored proposals to a pseudo-mask.

The leading axis of each array, `tags`, has one entry per tag of the image.
"""

import enum
from collections.abc import Sequence

import cv2
import numpy as np

from wsseg_tf.config.base import AggregationSettings
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.methods.feedback.clustering import cluster_scores
from wsseg_tf.ops.proposals import Proposals


class Seed(enum.IntEnum):
    """The value of a pixel in the trimap of one class."""

    BACKGROUND = 0
    AMBIGUOUS = 1
    OBJECT = 2


def aggregate_scores(
    proposals: Proposals,
    scores: np.ndarray,
    segmentation_maps: np.ndarray | None,
    settings: AggregationSettings,
) -> np.ndarray:
    """Sums the proposals' scores at each pixel, and multiplies by the segmentation's maps.

    Args:
        proposals: The image's proposals.
        scores: [tags, proposals], from the localization branch.
        segmentation_maps: [tags, rows, columns], from the previous round, if there was one.
        settings: With a weight and a power of 1, the result is the paper's plain product.

    Returns:
        The fused score maps S, float32 [tags, height, width].
    """
    thresholded = np.where(scores > settings.least_score, scores, 0)
    localization_maps = proposals.accumulate_scores(thresholded).astype(np.float32)
    if segmentation_maps is None:
        return localization_maps
    height, width = proposals.superpixels.shape
    resized_maps = np.stack([cv2.resize(values, (width, height)) for values in segmentation_maps])
    weight = settings.localization_weight
    if weight < 1:
        maxima = localization_maps.max(axis=(1, 2), keepdims=True)
        localization_maps = 1 - weight + weight * localization_maps / np.maximum(maxima, 1e-9)
    fused_maps: np.ndarray = localization_maps**settings.localization_power * resized_maps
    return fused_maps


def find_seeds(score_maps: np.ndarray) -> np.ndarray:
    """Clusters each of [tags, height, width] by three-way k-means, into uint8 `Seed`s."""
    return np.stack([cluster_scores(values, len(Seed)) for values in score_maps])


def merge_trimaps(trimaps: np.ndarray, score_maps: np.ndarray, tags: Sequence[int]) -> np.ndarray:
    """Labels each pixel with the highest-scoring class whose trimap has an object there.

    Args:
        trimaps: `Seed`s [tags, height, width].
        score_maps: [tags, height, width].
        tags: The class index of each map.

    Returns:
        uint8 [height, width]. A pixel in no object is `IGNORE_INDEX` if it is ambiguous for some
        class, and otherwise background.
    """
    is_object = trimaps == Seed.OBJECT
    best_labels = np.array(tags)[np.where(is_object, score_maps, -1).argmax(axis=0)]
    other_labels = np.where((trimaps == Seed.AMBIGUOUS).any(axis=0), IGNORE_INDEX, 0)
    return np.where(is_object.any(axis=0), best_labels, other_labels).astype(np.uint8)
