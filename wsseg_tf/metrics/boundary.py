"""The boundary regions of a mask, for Boundary IoU (Cheng et al., 2021)."""

import math

import cv2
import numpy as np

# The width of a boundary region, as a fraction of the image's diagonal.
_DILATION_RATIO = 0.02


def compute_boundary_mask(labels: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
    """Finds the valid pixels within 2% of the diagonal of another label or of the image border.

    The distance is Chebyshev's. Invalid pixels create no boundary: VOC's void outline only hides
    part of the boundary region between the labels on its two sides.

    Args:
        labels: uint8 [H, W].
        valid_mask: bool [H, W], False where the ground truth is ignored.

    Returns:
        bool [H, W], the union of the boundary regions of all classes.
    """
    radius = max(1, round(_DILATION_RATIO * math.hypot(*labels.shape)))
    kernel = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    # A window holds a single label if its min equals its max, which tests all classes at once.
    min_labels = cv2.erode(np.where(valid_mask, labels, 255), kernel, borderValue=0)
    max_labels = cv2.dilate(np.where(valid_mask, labels, 0), kernel, borderValue=255)
    boundary_mask: np.ndarray = valid_mask & (min_labels != max_labels)
    return boundary_mask
