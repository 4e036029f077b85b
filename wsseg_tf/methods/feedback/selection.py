"""Sample selection (Qi et al., section 4.2): the segmentation labels the localizer's examples.

The axis `tags` has one entry per tag of the image.
"""

import enum
from collections.abc import Sequence

import cv2
import numpy as np

from wsseg_tf.config.base import SelectionSettings
from wsseg_tf.methods.feedback.clustering import cluster_scores
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.training.losses import IGNORE_TARGET


class SampleType(enum.IntEnum):
    """What a proposal is for one class, in ascending order of priority."""

    OMITTED = 0
    NEGATIVE = 1
    HARD_NEGATIVE = 2
    POSITIVE = 3


def label_proposals(
    proposals: Proposals,
    scores: np.ndarray,
    segmentation_maps: np.ndarray,
    settings: SelectionSettings,
) -> np.ndarray:
    """Algorithm 1: compares each proposal with the confident regions of the segmentation.

    Args:
        proposals: The image's proposals.
        scores: [tags, proposals], from the localizer.
        segmentation_maps: [tags, rows, columns].
        settings: The thresholds on the IoU and on the score.

    Returns:
        `SampleType`s [tags, proposals].
    """
    height, width = proposals.superpixels.shape
    iou = np.zeros(scores.shape)
    for index, values in enumerate(segmentation_maps):
        is_confident = cluster_scores(cv2.resize(values, (width, height)), 2)
        _, components = cv2.connectedComponents(is_confident)
        iou[index] = proposals.compute_max_iou(components)
    has_high_iou = iou > settings.gamma1
    has_low_iou = iou <= settings.gamma2
    has_high_score = scores > settings.eta1
    has_low_score = scores <= settings.eta2
    return np.select(
        [has_high_iou & has_high_score, has_low_iou & has_high_score, has_low_iou & has_low_score],
        [SampleType.POSITIVE, SampleType.HARD_NEGATIVE, SampleType.NEGATIVE],
        SampleType.OMITTED,
    )


def sample_proposals(
    sample_types: np.ndarray, settings: SelectionSettings, rng: np.random.Generator
) -> np.ndarray:
    """Draws one image's batch: positives up to their fraction, hard negatives, other negatives.

    Args:
        sample_types: The result of `label_proposals`. An image without tags has only negatives.
        settings: The batch size and the fraction of positives.
        rng: Shuffles the proposals of each type.

    Returns:
        The indices of at most `settings.batch` proposals.
    """
    if len(sample_types):
        proposal_types = sample_types.max(axis=0)
    else:
        proposal_types = np.full(sample_types.shape[1], SampleType.NEGATIVE)
    positives = rng.permutation(np.flatnonzero(proposal_types == SampleType.POSITIVE))
    hard_negatives = rng.permutation(np.flatnonzero(proposal_types == SampleType.HARD_NEGATIVE))
    negatives = rng.permutation(np.flatnonzero(proposal_types == SampleType.NEGATIVE))
    max_positives = round(settings.batch * settings.positive_share)
    return np.concatenate([positives[:max_positives], hard_negatives, negatives])[: settings.batch]


def build_targets(sample_types: np.ndarray, tags: Sequence[int], tag_count: int) -> np.ndarray:
    """Returns the localizer's targets. A class that the image lacks is a negative.

    Args:
        sample_types: `SampleType`s [tags, proposals].
        tags: The class index of each row of `sample_types`.
        tag_count: The number of classes.

    Returns:
        int8 [proposals, tag_count] of 1, 0 or `IGNORE_TARGET`.
    """
    targets = np.zeros((sample_types.shape[1], tag_count), np.int8)
    is_positive = sample_types == SampleType.POSITIVE
    tag_targets = np.where(sample_types == SampleType.OMITTED, IGNORE_TARGET, is_positive)
    targets[:, [tag - 1 for tag in tags]] = tag_targets.T
    return targets
