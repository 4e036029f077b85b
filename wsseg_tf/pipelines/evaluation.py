"""Scores a model, or a directory of masks or boxes, against ground truth."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wsseg_tf.artifacts.cache import get_feature_store
from wsseg_tf.artifacts.mask_manifest import MaskManifest
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.progress import track_phase
from wsseg_tf.core.records import Record
from wsseg_tf.datasets.bands import select_bands
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.masks import CLASSES_FILE, derive_mask_names, read_classes, read_mask
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.datasets.shards import ImageShards
from wsseg_tf.datasets.validation import select_valid_images, skip_or_raise
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import read_all
from wsseg_tf.formats.boxes_json import BOXES_FILE, read_boxes
from wsseg_tf.formats.data_source import DataSource
from wsseg_tf.metrics.average_precision import BoxScores, score_boxes
from wsseg_tf.metrics.evaluation_dataset import (
    EvaluationDataset,
    get_ground_truth_masks,
    read_ground_truth_boxes,
)
from wsseg_tf.metrics.iou import Scores, score_masks
from wsseg_tf.pipelines import mask_stages
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.pipelines.model import Model
from wsseg_tf.pipelines.prediction import convert_detections
from wsseg_tf.pipelines.replicas import create_model_executor

_logger = logging.getLogger(__name__)


def evaluate_run(run: FinishedRun, source: DataSource) -> Scores:
    """Predicts a mask for each image of `source` that has ground truth, and scores the masks."""
    dataset = EvaluationDataset.read(source, bands=run.recipe.images.bands)
    _warn_about_training_images(run, dataset.images)
    dataset.check_classes(run.classes)
    model = run.load_model()
    with _open_extractor(model, dataset.images) as extractor:
        masks = predict_from_store(mask_stages.MASKS, model, extractor, extractor.store.directory)
        return dataset.score(run.classes, read_all(masks))


def evaluate_mask_directory(directory: Path, source: DataSource) -> Scores:
    """Scores the masks in `directory`, which has a `classes.txt`, against those of `source`."""
    classes = read_classes(directory / CLASSES_FILE)
    dataset = source.read(needs_tags=False)
    skip_or_raise(dataset.errors, source.skip_bad)
    image_names = [image.name for image in dataset.images]
    mask_names = dict(zip(image_names, derive_mask_names(image_names), strict=True))

    def read_prediction(image_name: str) -> np.ndarray:
        return read_mask(directory / mask_names[image_name], len(classes))

    return score_masks(get_ground_truth_masks(dataset, source), classes, read_prediction)


def evaluate_run_boxes(run: FinishedRun, source: DataSource) -> BoxScores:
    """Detects boxes in each image of `source` that has ground truth, and scores them."""
    dataset, ground_truth = _read_box_dataset(source)
    dataset = select_bands(dataset, run.recipe.images.bands)
    valid_images, _ = select_valid_images(dataset, source.skip_bad)
    images = ImageShards.partition(image for image in valid_images if image.name in ground_truth)
    model = run.load_model()
    mask_stages.get_detector(model)  # Raises before any feature is computed.
    with _open_extractor(model, images) as extractor:
        records = predict_from_store(mask_stages.BOXES, model, extractor, extractor.store.directory)
        boxes = convert_detections(dict(read_all(records)), images.images, run.classes)
    return score_boxes({name: ground_truth[name] for name in boxes}, boxes)


def evaluate_box_file(directory: Path, source: DataSource) -> BoxScores:
    """Scores the `boxes.json` in `directory` against the boxes of `source`."""
    dataset, ground_truth = _read_box_dataset(source)
    skip_or_raise(dataset.errors, source.skip_bad)
    return score_boxes(ground_truth, read_boxes(directory / BOXES_FILE))


def predict_from_store(
    stage: mask_stages.ModelStage[Record],
    model: Model,
    extractor: FeatureExtractor,
    work_directory: Path,
) -> Shards[Record]:
    """Runs `stage` on the extractor's images, with their features from the store.

    Evaluation images recur with other heads and settings, which then skip the trunk.
    """
    features = model.method.extract_prediction_features(extractor)
    with track_phase(f"Predicting {stage.id}", sum(features.sizes)):
        return stage.map(model, work_directory, extractor.executor, extractor.images, features)


@contextlib.contextmanager
def _open_extractor(model: Model, images: ImageShards) -> Iterator[FeatureExtractor]:
    store = get_feature_store()
    with store.open():
        yield FeatureExtractor(
            store, images, create_model_executor(model, Cluster(), store.directory)
        )


def _warn_about_training_images(run: FinishedRun, images: ImageShards) -> None:
    """Training images are not excluded, since a training-set score may be intended."""
    manifest = MaskManifest.read(run.directory.mask_directory) or MaskManifest()
    training_digests = set(manifest.image_digests.values())
    if count := sum(image.digest in training_digests for image in images.images):
        _logger.warning(
            "The model was trained on %d of these %d images, so it may score lower on new ones.",
            count,
            sum(images.sizes),
        )


def _read_box_dataset(source: DataSource) -> tuple[RawDataset, dict[str, list[Box]]]:
    dataset = source.read(needs_tags=False)
    ground_truth = read_ground_truth_boxes(dataset)
    if not ground_truth:
        raise DatasetError(f"{source.path} has no ground-truth boxes.")
    return dataset, ground_truth
