"""The prior that the paper compares saliency with: objectness, summed over proposals."""

import cv2
import numpy as np

from wsseg_tf.config.vgg16 import SelectiveSearchSettings
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.selective_search import run_selective_search


def compute_objectness(image: np.ndarray, settings: SelectiveSearchSettings) -> np.ndarray:
    """Maps uint8 RGB [height, width, 3] to float32 [height, width] in 0..1."""
    size = np.array(image.shape[1::-1])
    working_size = np.maximum(size * min(settings.long_side, size.max()) // size.max(), 1)
    resized = cv2.resize(image, working_size.tolist(), interpolation=cv2.INTER_AREA)
    proposals = run_selective_search(
        resized, settings.count, settings.partitions, settings.most_border
    )
    return cv2.resize(accumulate_rank_scores(proposals), size.tolist())


def accumulate_rank_scores(proposals: Proposals) -> np.ndarray:
    """Returns the sum of the proposals' scores at each pixel, [height, width] in 0..1.

    Selective search gives no scores, so they fall linearly with each proposal's rank.
    """
    scores = np.arange(len(proposals.members), 0, -1, dtype=np.float32)
    (totals,) = proposals.accumulate_scores(scores[None])
    return np.asarray(totals / max(float(totals.max()), 1e-30))
