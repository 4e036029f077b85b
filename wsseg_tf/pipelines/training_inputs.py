"""Reads and validates everything that training needs, before TensorFlow is imported."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.progress import mute_progress
from wsseg_tf.datasets.annotations import add_tags_from_masks, align_masks
from wsseg_tf.datasets.bands import select_bands
from wsseg_tf.datasets.merging import merge_datasets
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.datasets.validation import TaggedDataset, validate_dataset
from wsseg_tf.formats.annotated_masks import read_annotated_masks
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset


@dataclasses.dataclass(frozen=True)
class TrainingInputs:
    """The data of one run.

    Attributes:
        dataset: The tagged training images.
        annotated_masks: Masks to train on too, in the classes of `dataset`.
        validation: Images to score the model on.
        ground_truth: Masks that came with the training images. Only the report reads them.
    """

    dataset: TaggedDataset
    annotated_masks: MaskSet | None = None
    validation: EvaluationDataset | None = None
    ground_truth: MaskSet | None = None


def read_training_inputs(
    sources: Sequence[DataSource],
    annotation_path: Path | None = None,
    validation_source: DataSource | None = None,
    with_validation_boxes: bool = False,
    bands: Sequence[int] = (),
) -> TrainingInputs:
    """Opens every image and every mask that training or validation will use.

    Args:
        sources: The training datasets, which are merged.
        annotation_path: A mask directory or an annotation tool's export, with masks to train on.
        validation_source: A dataset with ground truth. Training images in it are left out.
        with_validation_boxes: Read its boxes too.
        bands: The setting `images.bands`.

    Raises:
        DatasetError: If an image, a mask or a tag file cannot be used.
    """
    raw_dataset = merge_datasets([source.read() for source in sources])
    annotated_masks = None
    if annotation_path is not None:
        annotated_masks = read_annotated_masks(annotation_path, raw_dataset.images)
        raw_dataset = add_tags_from_masks(raw_dataset, annotated_masks)
    skip_bad = all(source.skip_bad for source in sources)
    dataset = validate_dataset(select_bands(raw_dataset, bands), skip_bad)
    validation = None
    with mute_progress():
        if annotated_masks is not None:
            annotated_masks = align_masks(dataset, annotated_masks)
        if validation_source is not None:
            digests = {image.digest for image in dataset.images.images}
            validation = EvaluationDataset.read(
                validation_source, with_validation_boxes, bands, digests
            )
            validation.check_classes(dataset.classes)
    return TrainingInputs(dataset, annotated_masks, validation, raw_dataset.ground_truth)
