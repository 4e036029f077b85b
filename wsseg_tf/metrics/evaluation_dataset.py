"""Images with ground truth, on which a model is scored."""

import dataclasses
import functools
import logging
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Self

import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.fingerprints import compute_digest, compute_fingerprint
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.bands import select_bands
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.masks import check_mask_size, decode_mask
from wsseg_tf.datasets.records import MaskSet, RawDataset
from wsseg_tf.datasets.shards import ImageShards, MaskRecord, ValidatedImage
from wsseg_tf.datasets.validation import map_collecting_errors, select_valid_images
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.metrics.iou import MASK_ERRORS_HEADING, Scores, check_classes_overlap, score_masks

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class EvaluationDataset:
    """A validated dataset in which every image has a ground-truth mask.

    Attributes:
        images: The images, without their tags.
        ground_truth: The mask of each image.
        boxes: The ground-truth boxes by image name. Empty unless they were requested and exist.
        fingerprint: A hash of the images, the masks and the boxes.
    """

    images: ImageShards
    ground_truth: MaskSet
    boxes: dict[str, list[Box]]
    fingerprint: str

    @classmethod
    def read(
        cls,
        source: DataSource,
        with_boxes: bool = False,
        bands: Sequence[int] = (),
        training_digests: Set[str] = frozenset(),
    ) -> Self:
        """Reads a dataset, and decodes every image and mask so that none fails after training.

        Args:
            source: The dataset. Its tags are not used.
            with_boxes: Whether to read the ground-truth boxes too.
            bands: The setting `images.bands`.
            training_digests: The digests of the training images. These are left out with a warning,
                because a score on them would be too high.

        Returns:
            The images of `source` that have a mask.

        Raises:
            DatasetError: If there are no masks, if an image is invalid and `source.skip_bad` is
                False, if a mask is invalid or differs in size from its image, or if all images are
                training images.
        """
        dataset = select_bands(source.read(needs_tags=False), bands)
        all_masks = get_ground_truth_masks(dataset, source)
        files_with_masks = tuple(file for file in dataset.images if file.name in all_masks.masks)
        # The notes have been logged.
        dataset = dataclasses.replace(dataset, images=files_with_masks, notes=())
        images, _ = select_valid_images(dataset, source.skip_bad)
        images = _exclude_training_images(images, training_digests, source)
        mask_readers = {image.name: all_masks.masks[image.name] for image in images}
        ground_truth = MaskSet(all_masks.classes, mask_readers)

        with track_phase("Checking masks", len(images)):
            compute_mask_digest = functools.partial(_compute_mask_digest, ground_truth)
            digests = list(map_collecting_errors(compute_mask_digest, images, MASK_ERRORS_HEADING))
        boxes = {}
        if with_boxes:
            valid_files = tuple(image.file for image in images)
            boxes = read_ground_truth_boxes(dataclasses.replace(dataset, images=valid_files))
        shards = ImageShards.partition(images)
        fingerprint = compute_fingerprint(
            shards.fingerprints, ground_truth.classes, digests, with_boxes, _serialize_boxes(boxes)
        )
        return cls(shards, ground_truth, boxes, fingerprint)

    def check_classes(self, classes: Sequence[str]) -> None:
        """Raises `DatasetError` if a model's `classes` match no foreground class of the masks."""
        check_classes_overlap(classes, self.ground_truth.classes)

    def score(self, classes: Sequence[str], predictions: Iterable[MaskRecord]) -> Scores:
        """Scores predicted masks against the ground truth.

        Args:
            classes: The class names that the predictions index, starting with the background.
            predictions: One PNG mask per image, in any order.

        Returns:
            mIoU and Boundary IoU.

        Raises:
            DatasetError: As `score_masks` does.
        """
        encoded_masks = {record.name: record.mask for record in predictions}

        def read_prediction(name: str) -> np.ndarray:
            return decode_mask(encoded_masks[name], name, len(classes))

        return score_masks(self.ground_truth, classes, read_prediction)


def get_ground_truth_masks(dataset: RawDataset, source: DataSource) -> MaskSet:
    """Returns the masks of a dataset, and logs its notes and how many images have no mask.

    Args:
        dataset: The result of `source.read`.
        source: Its location, for the error message.

    Raises:
        DatasetError: If no image has a mask.
    """
    ground_truth = dataset.ground_truth
    if ground_truth is None or not ground_truth.masks:
        message = f"{source.path} has no ground-truth masks to score against."
        raise DatasetError(" ".join([message, *dataset.notes]))
    _log_notes(dataset)
    missing_count = len(dataset.images) - len(ground_truth.masks)
    if missing_count:
        _log.warning(
            "%d of the images have no ground-truth mask, and are not scored.", missing_count
        )
    return ground_truth


def read_ground_truth_boxes(dataset: RawDataset) -> dict[str, list[Box]]:
    """Reads the boxes of each image of `dataset` that has a box annotation, and logs its notes.

    Returns:
        The boxes by image name. It is empty if no image has a box.

    Raises:
        DatasetError: If an annotation is invalid.
    """
    names = [file.name for file in dataset.images if file.name in dataset.boxes]
    boxes = {name: dataset.boxes[name]() for name in names}
    if not any(boxes.values()):
        return {}
    _log_notes(dataset)
    return boxes


def _exclude_training_images(
    images: Sequence[ValidatedImage], training_digests: Set[str], source: DataSource
) -> list[ValidatedImage]:
    shared_names = [image.name for image in images if image.digest in training_digests]
    if len(shared_names) == len(images):
        raise DatasetError(
            f"All validation images of {source.path} are also training images.",
            hint="Give other images in `val_data`, or omit it.",
        )
    if shared_names:
        _log.warning(
            "%d validation images, such as %s, are also training images, and are not scored.",
            len(shared_names),
            shared_names[0],
        )
    return [image for image in images if image.digest not in training_digests]


def _log_notes(dataset: RawDataset) -> None:
    for note in dataset.notes:
        _log.warning("%s", note)


def _compute_mask_digest(ground_truth: MaskSet, image: ValidatedImage) -> str:
    """Returns the digest of the decoded mask of `image`, after checking its size."""
    labels = ground_truth.masks[image.name]()
    check_mask_size(image.name, labels.shape, image.size)
    return compute_digest(labels.tobytes())


def _serialize_boxes(boxes: Mapping[str, Sequence[Box]]) -> dict[str, list[dict[str, object]]]:
    return {name: list(map(_serialize_box, image_boxes)) for name, image_boxes in boxes.items()}


def _serialize_box(box: Box) -> dict[str, object]:
    # Runs store the fingerprint, so these keys and their order never change.
    return {
        "tag": box.class_name,
        "edges": box.xyxy,
        "score": box.score,
        "difficult": box.difficult,
    }
