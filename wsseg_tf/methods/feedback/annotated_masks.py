"""The semi-supervised setting: an annotated mask overrides the pseudo-mask where it has labels."""

import cv2
import numpy as np

from wsseg_tf.datasets.labels import find_present_labels


def apply_annotated_mask(pseudo_mask: np.ndarray, annotated_mask: np.ndarray) -> np.ndarray:
    """Gives each cell of `pseudo_mask` the most frequent annotated label inside it.

    One annotated pixel is enough, so that scribbles count, and so do cells on an ignored border.

    Args:
        pseudo_mask: uint8 [rows, columns].
        annotated_mask: uint8 [height, width] of any size, with `IGNORE_INDEX` where unlabeled.

    Returns:
        uint8 [rows, columns].
    """
    result = pseudo_mask.copy()
    max_coverage = np.zeros(pseudo_mask.shape, np.float32)
    for label in find_present_labels(annotated_mask):
        indicator = (annotated_mask == label).astype(np.float32)
        coverage = cv2.resize(indicator, pseudo_mask.shape[::-1], interpolation=cv2.INTER_AREA)
        result[coverage > max_coverage] = label
        max_coverage = np.maximum(max_coverage, coverage)
    return result
