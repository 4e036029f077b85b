"""An estimate of a mask's IoU that needs no ground truth."""

from collections.abc import Sequence

import cv2
import numpy as np

_MIN_UNION = 1e-9


def compute_predicted_iou(
    labels: np.ndarray, probabilities: np.ndarray, tags: Sequence[int]
) -> float:
    """Computes the soft IoU between a mask and the class probabilities that it was refined from.

    It is low where the head is not confident, where the CRF changed the head's labels, and for thin
    or small objects.

    Args:
        labels: uint8 [H, W], the mask.
        probabilities: float [class_count, grid_height, grid_width], from before the CRF.
        tags: The class indices to average over.

    Returns:
        The mean over `tags`, from 0 to 1. It is 1 if there are none.
    """
    if not tags:
        return 1.0
    _, grid_height, grid_width = probabilities.shape
    ious = []
    for tag in tags:
        class_mask = (labels == tag).astype(np.float32)
        coverage = cv2.resize(class_mask, (grid_width, grid_height), interpolation=cv2.INTER_AREA)
        intersection = float((coverage * probabilities[tag]).sum())
        union = float((coverage + probabilities[tag]).sum()) - intersection
        ious.append(intersection / max(union, _MIN_UNION))
    return float(np.mean(ious))
