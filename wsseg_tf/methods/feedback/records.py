"""What the rounds store per image. The axis `tags` has one entry per tag of the image."""

from typing import NamedTuple

import numpy as np


class ProposalScores(NamedTuple):
    """The localizer's `scores`, float32 [tags, proposals]."""

    scores: np.ndarray


class ScoreMaps(NamedTuple):
    """The `score_maps` that aggregation multiplies by, float32 [tags, rows, columns]."""

    score_maps: np.ndarray


class PseudoMask(NamedTuple):
    """The segmentation branch's target.

    Attributes:
        labels: uint8 [rows, columns], with `IGNORE_INDEX` where it is ambiguous.
        repeat_count: How often the image occurs per epoch. Above 1 if it has an annotated mask.
    """

    labels: np.ndarray
    repeat_count: int


class ProposalTargets(NamedTuple):
    """The localization branch's target.

    Attributes:
        indices: int64 [samples], the sampled proposals.
        targets: int8 [samples, all classes] of 1, 0 or `IGNORE_TARGET`.
    """

    indices: np.ndarray
    targets: np.ndarray


class Selection(NamedTuple):
    """The output of sample selection, which can be viewed as `ProposalTargets` and `ScoreMaps`.

    Attributes:
        indices: See `ProposalTargets`.
        targets: See `ProposalTargets`.
        score_maps: The segmentation's maps. Empty in the single-branch baseline, which fuses none.
        type_counts: int64 [4], the number of (tag, proposal) pairs of each `SampleType`.
    """

    indices: np.ndarray
    targets: np.ndarray
    score_maps: np.ndarray
    type_counts: np.ndarray
