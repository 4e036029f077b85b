"""Mean average precision (mAP) of boxes, as PASCAL VOC has defined it since 2010."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.classes import normalize_name

_MIN_MATCH_IOU = 0.5

BoxesByImage = Mapping[str, Sequence[Box]]


@dataclasses.dataclass(frozen=True)
class BoxScores:
    """Detection metrics at an IoU threshold of 0.5, in percent.

    Attributes:
        map: The mean of `ap`.
        ap: The average precision of each class that has a ground-truth box not marked difficult.
        photos: The number of images that were scored.
    """

    map: float
    ap: dict[str, float]
    photos: int


def score_boxes(ground_truth: BoxesByImage, predictions: BoxesByImage) -> BoxScores:
    """Computes the average precision of each class, and their mean.

    Args:
        ground_truth: The boxes of each image, by image name.
        predictions: The scored boxes of each image. Images without ground truth are ignored.
            Classes are matched by normalized name.

    Returns:
        The metrics over all images of `ground_truth`.

    Raises:
        DatasetError: If `predictions` lacks an image, or no ground-truth box can be scored.
    """
    missing_names = [name for name in ground_truth if name not in predictions]
    if missing_names:
        raise DatasetError(
            f"{len(missing_names)} of the images have no predicted boxes:", details=missing_names
        )
    targets_by_class = _group_by_class(ground_truth)
    predictions_by_class = _group_by_class({name: predictions[name] for name in ground_truth})
    ap_by_class = {}
    for class_name, targets in sorted(targets_by_class.items()):
        positive_count = _count_positives(targets)
        if positive_count:
            true_positives = _match_predictions(targets, predictions_by_class.get(class_name, {}))
            average_precision = _compute_average_precision(true_positives, positive_count)
            ap_by_class[class_name] = 100 * average_precision
    if not ap_by_class:
        raise DatasetError("There are no ground-truth boxes to score against.")
    return BoxScores(float(np.mean(list(ap_by_class.values()))), ap_by_class, len(ground_truth))


def _group_by_class(boxes: BoxesByImage) -> dict[str, dict[str, list[Box]]]:
    """Returns the boxes by normalized class name, and then by image name."""
    groups: dict[str, dict[str, list[Box]]] = collections.defaultdict(dict)
    for image_name, image_boxes in boxes.items():
        for box in image_boxes:
            groups[normalize_name(box.class_name)].setdefault(image_name, []).append(box)
    return groups


def _count_positives(targets: BoxesByImage) -> int:
    """Returns the denominator of recall: the number of boxes that are not marked difficult."""
    return sum(not box.difficult for boxes in targets.values() for box in boxes)


def _match_predictions(targets: BoxesByImage, predictions: BoxesByImage) -> list[bool]:
    """Returns whether each prediction of one class is a true positive, by descending score.

    A second match of one target is a false positive. A match of a difficult target is omitted.
    """
    candidates = [(name, box) for name in sorted(predictions) for box in predictions[name]]
    candidates.sort(key=lambda candidate: -candidate[1].score)
    matched_targets = set()
    true_positives = []
    for image_name, box in candidates:
        ious = [_compute_box_iou(box, target) for target in targets.get(image_name, ())]
        if max(ious, default=0) < _MIN_MATCH_IOU:
            true_positives.append(False)
            continue
        target_index = int(np.argmax(ious))
        if not targets[image_name][target_index].difficult:
            true_positives.append((image_name, target_index) not in matched_targets)
            matched_targets.add((image_name, target_index))
    return true_positives


def _compute_average_precision(true_positives: Sequence[bool], positive_count: int) -> float:
    """Returns the area under the interpolated precision-recall curve, from 0 to 1."""
    precision = np.cumsum(true_positives) / np.arange(1, len(true_positives) + 1)
    interpolated_precision = np.maximum.accumulate(precision[::-1])[::-1]
    return float(interpolated_precision @ np.array(true_positives) / positive_count)


def _compute_box_iou(first: Box, second: Box) -> float:
    intersection = _compute_area(
        left=max(first.xyxy[0], second.xyxy[0]),
        top=max(first.xyxy[1], second.xyxy[1]),
        right=min(first.xyxy[2], second.xyxy[2]),
        bottom=min(first.xyxy[3], second.xyxy[3]),
    )
    if intersection == 0:  # The union may be 0 too.
        return 0.0
    return intersection / (_compute_area(*first.xyxy) + _compute_area(*second.xyxy) - intersection)


def _compute_area(left: float, top: float, right: float, bottom: float) -> float:
    return max(right - left, 0) * max(bottom - top, 0)
