"""Ranks pseudo-masks and tags for manual correction, without any ground truth."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wsseg_tf.core.json_format import JsonFormat
from wsseg_tf.datasets.labels import encode_multi_hot

_FORMAT = JsonFormat()
_ERROR_PROBABILITY_THRESHOLD = 0.5
_DECIMAL_COUNT = 4


class MaskStatistics(NamedTuple):
    """The model's estimates for the pseudo-mask of one training image.

    Attributes:
        name: The image name.
        tags: The image's tags, as class indices from 1.
        confidence: float [len(tags)]. The presence of each tag times the mean confidence of its
            pixels, or 0 if it has none.
        presence: float [tag_count]. The predicted probability that each class is in the image.
        predicted_iou: float []. The estimated IoU of the pseudo-mask.
    """

    name: str
    tags: list[int]
    confidence: np.ndarray
    presence: np.ndarray
    predicted_iou: np.ndarray


@dataclasses.dataclass(frozen=True)
class RankedMask:
    """The pseudo-mask of the image `image_name`, with its `predicted_iou` from 0 to 1."""

    image_name: str
    predicted_iou: float


@dataclasses.dataclass(frozen=True)
class SuspectedTagError:
    """A disagreement between the tags of an image and the predicted presence of a class.

    Attributes:
        image_name: The image.
        class_name: The class.
        is_missing: True if the image lacks the tag, and False if it has it.
        error_probability: The predicted probability that the tagging is wrong, above 0.5.
    """

    image_name: str
    class_name: str
    is_missing: bool
    error_probability: float


@dataclasses.dataclass(frozen=True)
class Review:
    """The candidates for manual correction.

    Attributes:
        masks: The pseudo-mask of every image that has a tag, by ascending predicted IoU.
        tags: The suspected tag errors, by descending error probability.
    """

    masks: list[RankedMask]
    tags: list[SuspectedTagError]

    @classmethod
    def from_statistics(cls, statistics: Iterable[MaskStatistics], classes: Sequence[str]) -> Self:
        """Ranks the pseudo-masks and the tags of a training set.

        Args:
            statistics: One record per image. Ties keep this order.
            classes: The class names, starting with the background.

        Returns:
            The review, with values rounded to four decimals.
        """
        masks = []
        tag_errors = []
        for record in statistics:
            if record.tags:
                predicted_iou = round(float(record.predicted_iou), _DECIMAL_COUNT)
                masks.append(RankedMask(record.name, predicted_iou))
            tag_errors += _find_tag_errors(record, classes)
        masks.sort(key=lambda mask: mask.predicted_iou)
        tag_errors.sort(key=lambda error: -error.error_probability)
        return cls(masks, tag_errors)

    def write(self, path: Path) -> None:
        """Writes the review atomically to `path`, in the format of `review.json`."""
        masks = [{"photo": mask.image_name, "quality": mask.predicted_iou} for mask in self.masks]
        tags = [
            {
                "photo": error.image_name,
                "tag": error.class_name,
                "is_missing": error.is_missing,
                "doubt": error.error_probability,
            }
            for error in self.tags
        ]
        _FORMAT.write(path, {"masks": masks, "tags": tags})


def _find_tag_errors(record: MaskStatistics, classes: Sequence[str]) -> list[SuspectedTagError]:
    multi_hot = encode_multi_hot(record.tags, len(classes) - 1)
    error_probabilities = np.abs(multi_hot - record.presence)
    return [
        SuspectedTagError(
            image_name=record.name,
            class_name=classes[index + 1],
            is_missing=not multi_hot[index],
            error_probability=round(float(error_probabilities[index]), _DECIMAL_COUNT),
        )
        for index in np.flatnonzero(error_probabilities > _ERROR_PROBABILITY_THRESHOLD).tolist()
    ]
