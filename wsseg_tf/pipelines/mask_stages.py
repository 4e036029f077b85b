"""The stages that apply a model to each image: masks, pseudo-masks and boxes.

Each function takes an image's record and its stored features, or None to compute them.
"""

import dataclasses
import functools
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import cv2
import numpy as np

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.records import Record
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.masks import decode_palette_png, encode_mask
from wsseg_tf.datasets.shards import ImageRecord, ImageShards, MaskRecord
from wsseg_tf.execution.executors import Executor, StageFunction
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import Source
from wsseg_tf.execution.stage import Stage
from wsseg_tf.inference.predictor import Predictor
from wsseg_tf.metrics.predicted_iou import compute_predicted_iou
from wsseg_tf.pipelines.model import Model

if TYPE_CHECKING:
    from wsseg_tf.methods.feedback.method import FeedbackMethod


class PseudoMaskRecord(NamedTuple):
    """A training image's mask. It can be viewed as `MaskRecord` and as `MaskStatistics`."""

    name: str
    mask: bytes
    tags: list[int]
    confidence: np.ndarray
    presence: np.ndarray
    predicted_iou: np.ndarray


class DetectionRecord(NamedTuple):
    """An image's `detections`, as `apply_nms` returns them."""

    name: str
    detections: np.ndarray


class MaskAndDetectionRecord(NamedTuple):
    """A `MaskRecord` and a `DetectionRecord`, from one pass through the trunk."""

    name: str
    mask: bytes
    detections: np.ndarray


@dataclasses.dataclass(frozen=True)
class ModelStage(Generic[Record]):
    """A stage that applies a model to images.

    Attributes:
        id: See `Stage.id`.
        record_type: The fields of its output.
        function: Takes a model, an image's record, and one item of each further source.
        uses_proposals: Whether it also reads the files that proposals may come from.
    """

    id: str
    record_type: type[Record]
    function: Callable[..., Record]
    uses_proposals: bool = False

    def map(
        self,
        model: Model,
        directory: Path,
        executor: Executor,
        images: ImageShards,
        *sources: Source[Any],
    ) -> Shards[Record]:
        """Runs `Stage.map` with the current weights of `model`."""
        stage = self._create_stage(model, directory, executor, images)
        return stage.map(self.bind_function(model), images, *sources)

    def stream(
        self,
        model: Model,
        directory: Path,
        executor: Executor,
        images: ImageShards,
        *sources: Source[Any],
    ) -> Generator[Record, None, None]:
        """Runs `Stage.stream` with the current weights of `model`."""
        stage = self._create_stage(model, directory, executor, images)
        return stage.stream(self.bind_function(model), images, *sources)

    def bind_function(self, model: Model) -> Callable[..., Record]:
        """Returns `function` with its first argument set to `model`."""
        return functools.partial(self.function, model)

    def _create_stage(
        self, model: Model, directory: Path, executor: Executor, images: ImageShards
    ) -> Stage[Record]:
        input_files = model.method.fingerprint_input_files(images) if self.uses_proposals else []
        settings = (model.compute_fingerprint(), input_files)
        return Stage(directory, self.id, self.record_type, settings, executor)


def get_detector(model: Model) -> "FeedbackMethod[Any]":
    """Returns the model's method, which can detect boxes.

    Raises:
        ParameterError: If it has no trained localizer.
    """
    from wsseg_tf.methods.feedback.method import FeedbackMethod

    if not isinstance(model.method, FeedbackMethod):
        raise ParameterError(
            f"The method {model.recipe.method} gives no boxes. Only feedback does."
        )
    if not model.method.has_localizer:
        raise ParameterError("The run had no rounds, so it has no localizer for boxes.")
    return model.method


def _load_image(model: Model, record: ImageRecord, features: object | None) -> Predictor[Any]:
    predictor = model.create_predictor()
    predictor.set_image(decode_image(record.image, record.name), features)
    return predictor


def _predict_mask(model: Model, record: ImageRecord, features: object | None) -> MaskRecord:
    prediction = _load_image(model, record, features).predict()
    return MaskRecord(record.name, encode_mask(prediction.labels))


def _detect_boxes(model: Model, record: ImageRecord, features: object | None) -> DetectionRecord:
    features = _load_image(model, record, features).get_features()
    return DetectionRecord(record.name, get_detector(model).detect_boxes(record, features))


def _predict_mask_and_boxes(
    model: Model, record: ImageRecord, features: object | None
) -> MaskAndDetectionRecord:
    predictor = _load_image(model, record, features)
    mask = encode_mask(predictor.predict().labels)
    detections = get_detector(model).detect_boxes(record, predictor.get_features())
    return MaskAndDetectionRecord(record.name, mask, detections)


def _predict_pseudo_mask(
    model: Model, record: ImageRecord, features: object | None, annotation: MaskRecord | None
) -> PseudoMaskRecord:
    """The mask is limited to the image's tags, and annotated pixels keep their labels."""
    prediction = _load_image(model, record, features).predict(record.tags)
    labels = prediction.labels
    predicted_iou = compute_predicted_iou(labels, prediction.probabilities, record.tags)
    if annotation is not None and annotation.mask:
        annotated_labels = decode_palette_png(annotation.mask)
        is_annotated = annotated_labels != IGNORE_INDEX
        labels = np.where(is_annotated, annotated_labels, labels)
        predicted_iou += (1 - predicted_iou) * float(np.mean(is_annotated))
    confidence = []
    for tag in record.tags:
        # OpenCV's mean under an empty mask is 0.
        pixel_confidence = cv2.mean(prediction.confidence, (labels == tag).view(np.uint8))[0]
        confidence.append(pixel_confidence * float(prediction.presence[tag - 1]))
    return PseudoMaskRecord(
        name=record.name,
        mask=encode_mask(labels),
        tags=record.tags,
        confidence=np.array(confidence),
        presence=prediction.presence,
        predicted_iou=np.array(predicted_iou, np.float32),
    )


MASKS = ModelStage("masks", MaskRecord, _predict_mask)
BOXES = ModelStage("boxes", DetectionRecord, _detect_boxes, uses_proposals=True)
MASKS_AND_BOXES = ModelStage(
    "masks and boxes", MaskAndDetectionRecord, _predict_mask_and_boxes, uses_proposals=True
)
# Its third source is the annotated masks.
PSEUDO_MASKS = ModelStage("pseudo-masks", PseudoMaskRecord, _predict_pseudo_mask)


def get_stage_functions(model: Model) -> Mapping[str, StageFunction]:
    """Returns the function of each stage of this module and of the model's method, by stage id."""
    stages: list[ModelStage[Any]] = [MASKS, BOXES, MASKS_AND_BOXES, PSEUDO_MASKS]
    functions = {stage.id: stage.bind_function(model) for stage in stages}
    return {**model.method.get_stage_functions(), **functions}
