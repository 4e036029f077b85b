"""Localization as an output (Qi et al., section 5.3): the best proposals' boxes, per class."""

from collections.abc import Sequence

import cv2
import numpy as np

from wsseg_tf.datasets.boxes import Box

_SCORE_THRESHOLD = 0.01
_NMS_IOU_THRESHOLD = 0.3
_MAX_BOXES_PER_CLASS = 10


def apply_nms(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Runs non-maximum suppression on each class.

    Args:
        boxes: [proposals, 4] of top, left, bottom and right, as fractions of the image's size.
        scores: [tags, proposals].

    Returns:
        Detections [detections, 6] by descending score: the score, the label and the box.
    """
    corners_and_sizes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
    detections = []
    for label, class_scores in enumerate(scores.tolist(), start=1):
        kept = cv2.dnn.NMSBoxes(
            corners_and_sizes, class_scores, _SCORE_THRESHOLD, _NMS_IOU_THRESHOLD
        )
        for index in kept[:_MAX_BOXES_PER_CLASS]:
            detections.append((class_scores[index], label, *boxes[index]))
    return np.reshape(sorted(detections, reverse=True), (-1, 6))


def convert_to_boxes(
    detections: np.ndarray, classes: Sequence[str], image_size: tuple[int, int]
) -> list[Box]:
    """Converts the result of `apply_nms` to pixels of an image of (height, width)."""
    height, width = image_size
    boxes = []
    for score, label, top, left, bottom, right in detections.tolist():
        xyxy = (left * width, top * height, right * width, bottom * height)
        rounded = tuple(round(coordinate, 1) for coordinate in xyxy)
        boxes.append(Box(classes[int(label)], rounded, round(score, 6)))
    return boxes
