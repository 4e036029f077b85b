"""IoU and Boundary IoU of masks, with pixel counts accumulated over all images."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.classes import IGNORE_INDEX, normalize_name
from wsseg_tf.datasets.labels import build_label_table
from wsseg_tf.datasets.masks import check_mask_size
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.datasets.validation import map_collecting_errors
from wsseg_tf.metrics.boundary import compute_boundary_mask

# Follows the number of errors.
MASK_ERRORS_HEADING = "of the masks cannot be scored:"
_LABEL_COUNT = 256


@dataclasses.dataclass(frozen=True)
class Scores:
    """Segmentation metrics, in percent.

    Attributes:
        miou: The mean of `iou`, the background included.
        iou: The IoU of each class that occurs in the ground truth or in the predictions.
        photos: The number of images that were scored.
        notes: Warnings that affect the interpretation of the metrics.
        boundary_iou: The mean of `boundary_iou_by_class`, or None if that is empty.
        boundary_iou_by_class: Like `iou`, restricted to each mask's boundary region.
        absent_class_percent: The scored pixels that are predicted as a foreground class of which
            the ground truth has no pixel, whether or not it lists the class. None in a run from an
            earlier release.
    """

    miou: float
    iou: dict[str, float]
    photos: int
    notes: Sequence[str] = ()
    boundary_iou: float | None = None
    boundary_iou_by_class: dict[str, float] = dataclasses.field(default_factory=dict)
    absent_class_percent: float | None = None


class _PixelCounts(NamedTuple):
    """The pixel counts of one image.

    Attributes:
        masks: `_count_intersections_and_unions` of the whole masks.
        boundaries: The same, of their boundary regions.
        areas: int64 [2, 256]: the valid pixels of each label in the ground truth, and in the
            prediction before its labels are remapped.
    """

    masks: np.ndarray
    boundaries: np.ndarray
    areas: np.ndarray


def score_masks(
    ground_truth: MaskSet, classes: Sequence[str], read_prediction: Callable[[str], np.ndarray]
) -> Scores:
    """Computes mIoU as PASCAL VOC defines it, and Boundary IoU.

    Classes are matched by name. A predicted class that the ground truth lacks counts as background.
    `IGNORE_INDEX` excludes a pixel in the ground truth, and is a false negative in a prediction.

    Args:
        ground_truth: The masks of the images to score.
        classes: The class names that the predictions index, starting with the background.
        read_prediction: Returns the labels, uint8 [H, W], for an image name. It is called from
            several threads.

    Returns:
        The metrics, under the class names of `ground_truth`.

    Raises:
        DatasetError: If the class lists share no foreground class, if masks cannot be read or
            differ in size (all are listed), or if the ground truth has no valid pixel.
    """
    check_classes_overlap(classes, ground_truth.classes)
    class_count = len(ground_truth.classes)
    # An ignored prediction maps past the last class, so that it matches none.
    label_table = build_label_table(classes, ground_truth.classes, missing=0, ignored=class_count)
    count_pixels = functools.partial(
        _count_image_pixels, ground_truth, read_prediction, label_table
    )
    mask_totals = np.zeros((2, _LABEL_COUNT), np.int64)
    boundary_totals = np.zeros((2, _LABEL_COUNT), np.int64)
    area_totals = np.zeros((2, _LABEL_COUNT), np.int64)
    names = list(ground_truth.masks)
    with track_phase("Scoring masks", len(names)):
        for counts in map_collecting_errors(count_pixels, names, MASK_ERRORS_HEADING):
            mask_totals += counts.masks
            boundary_totals += counts.boundaries
            area_totals += counts.areas

    iou = _compute_iou_by_class(ground_truth.classes, mask_totals)
    boundary_iou = _compute_iou_by_class(ground_truth.classes, boundary_totals)
    if not iou:
        raise DatasetError(f"Every pixel of the ground truth has the ignore index {IGNORE_INDEX}.")
    absent_percents = _compute_absent_class_percents(classes, label_table, area_totals)
    return Scores(
        miou=statistics.fmean(iou.values()),
        iou=iou,
        photos=len(names),
        notes=_collect_notes(classes, ground_truth.classes, iou, absent_percents),
        boundary_iou=statistics.fmean(boundary_iou.values()) if boundary_iou else None,
        boundary_iou_by_class=boundary_iou,
        absent_class_percent=float(sum(absent_percents.values())),
    )


def check_classes_overlap(classes: Sequence[str], ground_truth_classes: Sequence[str]) -> None:
    """Raises `DatasetError` if the two class lists have only the background in common."""
    if len(_find_unmatched_classes(classes, ground_truth_classes)) == len(classes) - 1:
        raise DatasetError(
            f"The predicted classes ({', '.join(classes[1:])}) and the ground-truth classes"
            f" ({', '.join(ground_truth_classes[1:])}) have no name in common."
        )


def _find_unmatched_classes(
    classes: Sequence[str], ground_truth_classes: Sequence[str]
) -> list[str]:
    ground_truth_names = {normalize_name(name) for name in ground_truth_classes}
    return [name for name in classes if normalize_name(name) not in ground_truth_names]


def _count_image_pixels(
    ground_truth: MaskSet,
    read_prediction: Callable[[str], np.ndarray],
    label_table: np.ndarray,
    name: str,
) -> _PixelCounts:
    target = ground_truth.masks[name]()
    raw_prediction = read_prediction(name)
    prediction = label_table[raw_prediction]
    check_mask_size(f"The ground truth of {name}", prediction.shape, target.shape)
    valid_mask = target != IGNORE_INDEX
    valid_prediction = np.where(valid_mask, prediction, IGNORE_INDEX)
    target_boundary = _extract_boundary_labels(target, valid_mask)
    predicted_boundary = _extract_boundary_labels(prediction, valid_mask)
    areas = [
        np.bincount(labels[valid_mask], minlength=_LABEL_COUNT)
        for labels in (target, raw_prediction)
    ]
    return _PixelCounts(
        _count_intersections_and_unions(target, valid_prediction),
        _count_intersections_and_unions(target_boundary, predicted_boundary),
        np.stack(areas),
    )


def _extract_boundary_labels(labels: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
    """Returns `labels` with `IGNORE_INDEX` outside the boundary regions."""
    return np.where(compute_boundary_mask(labels, valid_mask), labels, IGNORE_INDEX)


def _count_intersections_and_unions(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Returns int64 [2, 256]: the pixels in the intersection and the union of each uint8 label."""
    label_pairs = target.astype(np.uint16) << 8 | prediction
    pair_counts = np.bincount(label_pairs.ravel(), minlength=_LABEL_COUNT**2)
    confusion_matrix = pair_counts.reshape(_LABEL_COUNT, _LABEL_COUNT)
    intersections = np.diag(confusion_matrix)
    unions = confusion_matrix.sum(axis=0) + confusion_matrix.sum(axis=1) - intersections
    return np.stack([intersections, unions])


def _compute_iou_by_class(classes: Sequence[str], counts: np.ndarray) -> dict[str, float]:
    """Returns the IoU in percent of each class whose union is not empty."""
    intersections, unions = counts
    return {
        name: float(100 * intersections[label] / unions[label])
        for label, name in enumerate(classes)
        if unions[label]
    }


def _compute_absent_class_percents(
    classes: Sequence[str], label_table: np.ndarray, areas: np.ndarray
) -> dict[str, float]:
    """Returns the percentage of the valid pixels of each predicted class without ground truth."""
    target_areas, predicted_areas = areas
    percents = {}
    for label, name in enumerate(classes[1:], start=1):
        target_label = label_table[label]
        is_absent = target_label == 0 or target_areas[target_label] == 0
        if is_absent and predicted_areas[label]:
            percents[name] = float(100 * predicted_areas[label] / target_areas.sum())
    return percents


def _collect_notes(
    classes: Sequence[str],
    ground_truth_classes: Sequence[str],
    iou: dict[str, float],
    absent_percents: dict[str, float],
) -> list[str]:
    notes = []
    unmatched_classes = _find_unmatched_classes(classes, ground_truth_classes)
    if unmatched_classes:
        names = ", ".join(unmatched_classes)
        notes.append(f"Counted as background, since the ground truth lacks them: {names}.")
    # Binary masks often store the foreground as 255, which in a palette PNG is the ignore index.
    if len(ground_truth_classes) == 2 and not iou.get(ground_truth_classes[1]):
        notes.append(
            f"No pixel of '{ground_truth_classes[1]}' was matched. In a palette PNG, its index must"
            " be 1, and not 255."
        )
    if absent_percents:
        details = ", ".join(f"{name} {percent:.3g}%" for name, percent in absent_percents.items())
        notes.append(
            f"{sum(absent_percents.values()):.3g}% of the scored pixels are predicted as classes of"
            f" which the ground truth has no pixel: {details}."
        )
    return notes
