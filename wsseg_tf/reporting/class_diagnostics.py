"""Per-class statistics of the pseudo-masks, and warnings about unreliable classes."""

import collections
import dataclasses
import logging
from collections.abc import Callable, Sequence

import numpy as np

from wsseg_tf.core.errors import UserError
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.datasets.shards import ValidatedImage
from wsseg_tf.datasets.validation import TaggedDataset
from wsseg_tf.metrics.iou import Scores, score_masks
from wsseg_tf.reporting.review import MaskStatistics, Review

_MAX_EXAMPLE_COUNT = 4
# A class is unreliable beyond any of these.
_MAX_EMPTY_FRACTION = 0.2
_MIN_MEAN_CONFIDENCE = 0.4
# The error itself may contain absolute paths, and the report is made to be shared.
_UNSCORED_NOTE = (
    "The pseudo-masks are not scored, because the ground truth cannot be used."
    " `wsseg evaluate --masks=RUN/masks` names the cause."
)

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ClassExample:
    """An `image` that is tagged with a class. `confidence` is 0 if no pixel has that class."""

    image: ValidatedImage
    confidence: float


@dataclasses.dataclass(frozen=True)
class ClassDiagnostics:
    """The statistics of one class over the images that are tagged with it.

    Attributes:
        name: The class name.
        label: Its index in the masks.
        image_count: The number of those images.
        mean_confidence: The mean of their confidences.
        warnings: One sentence for each reason why the class is unreliable.
        most_confident: Up to four examples, by descending confidence.
        least_confident: Up to four other examples, by ascending confidence.
    """

    name: str
    label: int
    image_count: int
    mean_confidence: float
    warnings: list[str]
    most_confident: list[ClassExample]
    least_confident: list[ClassExample]


@dataclasses.dataclass(frozen=True)
class Diagnostics:
    """What the report shows about the pseudo-masks of a training set.

    Attributes:
        classes: One entry per tag, by ascending label.
        review: The candidates for manual correction.
        scores: The metrics of the pseudo-masks, or None without usable ground truth.
        notes: The dataset's notes, and one more if its ground truth could not be scored.
    """

    classes: list[ClassDiagnostics]
    review: Review
    scores: Scores | None
    notes: tuple[str, ...]

    @property
    def unreliable_classes(self) -> dict[str, list[str]]:
        """The warnings of each class that has any, by class name."""
        return {entry.name: entry.warnings for entry in self.classes if entry.warnings}


def compute_diagnostics(
    dataset: TaggedDataset,
    statistics: Sequence[MaskStatistics],
    read_pseudo_mask: Callable[[str], np.ndarray],
    ground_truth: MaskSet | None,
) -> Diagnostics:
    """Summarizes the pseudo-masks by class, ranks them, and scores them if there is ground truth.

    Args:
        dataset: The training set.
        statistics: One record per image of `dataset`.
        read_pseudo_mask: Returns the labels, uint8 [H, W], for an image name.
        ground_truth: The masks of any of the training images.

    Returns:
        The diagnostics. Invalid ground truth gives a note and not an exception, since training
        does not depend on it.
    """
    images_by_name = {image.name: image for image in dataset.images.images}
    examples_by_tag = collections.defaultdict(list)
    for record in statistics:
        for tag, confidence in zip(record.tags, record.confidence.tolist(), strict=True):
            examples_by_tag[tag].append(ClassExample(images_by_name[record.name], confidence))
    classes = [
        _diagnose_class(dataset, tag, examples_by_tag[tag]) for tag in sorted(examples_by_tag)
    ]
    review = Review.from_statistics(statistics, dataset.classes)
    try:
        scores = _score_pseudo_masks(dataset, read_pseudo_mask, ground_truth)
    except UserError as error:
        _logger.warning("The pseudo-masks are not scored. %s", error)
        return Diagnostics(classes, review, None, (*dataset.notes, _UNSCORED_NOTE))
    return Diagnostics(classes, review, scores, dataset.notes)


def _score_pseudo_masks(
    dataset: TaggedDataset,
    read_pseudo_mask: Callable[[str], np.ndarray],
    ground_truth: MaskSet | None,
) -> Scores | None:
    """Returns the metrics over the images of `dataset` with ground truth, or None if none has."""
    if ground_truth is None:
        return None
    image_names = {image.name for image in dataset.images.images}
    mask_readers = {name: read for name, read in ground_truth.masks.items() if name in image_names}
    if not mask_readers:
        return None
    return score_masks(
        MaskSet(ground_truth.classes, mask_readers), dataset.classes, read_pseudo_mask
    )


def _diagnose_class(
    dataset: TaggedDataset, tag: int, examples: Sequence[ClassExample]
) -> ClassDiagnostics:
    ranked_examples = sorted(examples, key=lambda example: -example.confidence)
    image_count = len(examples)
    mean_confidence = sum(example.confidence for example in ranked_examples) / image_count
    top_count = min(_MAX_EXAMPLE_COUNT, (image_count + 1) // 2)
    remaining_examples = ranked_examples[top_count:]
    return ClassDiagnostics(
        name=dataset.classes[tag],
        label=tag,
        image_count=image_count,
        mean_confidence=mean_confidence,
        warnings=_collect_warnings(dataset, tag, examples, mean_confidence),
        most_confident=ranked_examples[:top_count],
        least_confident=remaining_examples[::-1][:_MAX_EXAMPLE_COUNT],
    )


def _collect_warnings(
    dataset: TaggedDataset, tag: int, examples: Sequence[ClassExample], mean_confidence: float
) -> list[str]:
    image_count = len(examples)
    empty_count = sum(example.confidence == 0 for example in examples)
    warnings = list(dataset.class_warnings[tag])
    if empty_count > _MAX_EMPTY_FRACTION * image_count:
        warnings.append(f"It has no pixels in {empty_count} of its {image_count} images.")
    elif mean_confidence < _MIN_MEAN_CONFIDENCE:
        warnings.append(f"Its mean confidence is below {_MIN_MEAN_CONFIDENCE}.")
    return warnings
