"""Scores the networks on validation images after each round. Training never sees the scores."""

import dataclasses
from pathlib import Path
from typing import Any

from wsseg_tf.core.progress import mute_progress
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.execution.executors import LocalExecutor
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.sources import read_all
from wsseg_tf.execution.stage import Stage
from wsseg_tf.methods.feedback.detection import apply_nms
from wsseg_tf.methods.feedback.method import FeedbackMethod
from wsseg_tf.methods.feedback.rounds import RoundMetrics
from wsseg_tf.metrics.average_precision import score_boxes
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.pipelines import mask_stages
from wsseg_tf.pipelines.model import Model
from wsseg_tf.pipelines.prediction import convert_detections


class RoundValidator:
    """A `RoundCallback`. It scores at the training resolution, on features extracted once."""

    def __init__(
        self,
        model: Model,
        method: FeedbackMethod[Any],
        dataset: EvaluationDataset,
        extractor: FeatureExtractor,
        work_directory: Path,
    ) -> None:
        """Extracts the features of `dataset` with `extractor`. `method` is the model's."""
        crf_disabled = model.recipe.crf.model_copy(update={"passes": 0})
        recipe_without_crf = model.recipe.model_copy(update={"crf": crf_disabled})
        self._model = model
        self._model_without_crf = dataclasses.replace(model, recipe=recipe_without_crf)
        self._architecture = method.architecture
        self._dataset = dataset
        self._work_directory = work_directory
        method.fingerprint_input_files(dataset.images)
        self._encoded = method.encode_dataset(extractor)

    def __call__(self, round_index: int, has_segmentation: bool) -> RoundMetrics:
        """Returns the metrics of those networks that have been trained."""
        metrics = {}
        with mute_progress():
            if has_segmentation:
                metrics["mIoU"] = self._compute_miou(self._model)
                metrics["mIoU without CRF"] = self._compute_miou(self._model_without_crf)
            if self._dataset.boxes and round_index >= self._architecture.first_localizer_round:
                metrics["box mAP"] = self._compute_box_map()
        return metrics

    def _compute_miou(self, model: Model) -> float:
        sources = (self._dataset.images, self._encoded.features)
        masks = mask_stages.MASKS.map(model, self._work_directory, LocalExecutor(), *sources)
        return self._dataset.score(model.classes, read_all(masks)).miou

    def _compute_box_map(self) -> float:
        def detect_boxes(
            record: ImageRecord, proposals: Proposals, localizer_input: Any
        ) -> mask_stages.DetectionRecord:
            scores = self._architecture.score_proposals(localizer_input)
            detections = apply_nms(proposals.compute_boxes(), scores)
            return mask_stages.DetectionRecord(record.name, detections)

        images = self._dataset.images
        settings = self._model.compute_fingerprint()
        stage = Stage(self._work_directory, "round boxes", mask_stages.DetectionRecord, settings)
        proposals = self._encoded.proposals.view(Proposals)
        records = stage.map(detect_boxes, images, proposals, self._encoded.localizer_inputs)
        boxes = convert_detections(dict(read_all(records)), images.images, self._model.classes)
        return score_boxes(self._dataset.boxes, boxes).map
