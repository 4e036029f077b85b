"""The `zoom_out` method (Shimoda and Yanai, section III-B)."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.config.saliency import ZoomOutRecipe
from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.progress import track_phase, update_progress
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.shards import ImageRecord, ImageShards
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import read_all
from wsseg_tf.execution.stage import Stage
from wsseg_tf.methods.common.saliency_method import SaliencyMethod
from wsseg_tf.methods.interface import (
    ExplanationMaps,
    Panel,
    TagRecord,
    TrainingResult,
    TrainingSet,
)
from wsseg_tf.methods.zoom_out import mi_svm
from wsseg_tf.methods.zoom_out.features import count_layer_channels
from wsseg_tf.methods.zoom_out.head import ZoomOutFeatures, ZoomOutHead
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.ops.tracing import trace
from wsseg_tf.training.trainer import Trainer

# The sample that the projection is fitted to: 250 MB at VGG16's size.
_SAMPLE_IMAGE_COUNT = 300
_SAMPLE_SUPERPIXELS_PER_IMAGE = 24
_ENCODING_STAGE_ID = "zoom-out features"


class _ProjectionWeights(NamedTuple):
    weights: list[np.ndarray]


class ZoomOutMethod(SaliencyMethod[ZoomOutFeatures]):
    """Trains the image classifier, then a projection of the zoom-out features, then the SVMs."""

    def __init__(self, recipe: ZoomOutRecipe, trunk: Vgg16Trunk, tag_count: int) -> None:
        super().__init__(recipe, trunk, tag_count)
        self.head = ZoomOutHead(self.fcn, count_layer_channels(trunk.weights), tag_count, recipe)
        self.encoder = self.head
        self._settings = recipe.zoom_out
        self._traced_descriptors = trace(self.head.compute_descriptors, [IMAGE_SPEC])
        self._traced_encode = trace(self.head.encode, [IMAGE_SPEC, tf.TensorSpec([tag_count])])

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {**super().get_stage_functions(), _ENCODING_STAGE_ID: self._encode_tagged_image}

    def train(
        self, data: TrainingSet, extractor: FeatureExtractor, trainer: Trainer
    ) -> TrainingResult[ZoomOutFeatures]:
        classifier_fingerprint = self._train_classifier(data, extractor, trainer)
        image_count = len(data.tag_matrix)
        sample_count = min(_SAMPLE_IMAGE_COUNT, image_count)
        with track_phase("Extracting zoom-out features", sample_count + image_count):
            projection_fingerprint = self._fit_projection(
                data.images, sample_count, classifier_fingerprint, trainer
            )
            stage = Stage(
                trainer.work_directory,
                _ENCODING_STAGE_ID,
                ZoomOutFeatures,
                (projection_fingerprint, self._saliency_settings),
                extractor.executor,
            )
            features = stage.map(self._encode_tagged_image, data.images, data.tags)
        with track_phase("Training SVMs", self._settings.svm.iterations * image_count):
            self._fit_svms(features, data.tag_matrix, trainer)
        return TrainingResult(features)

    def explain(
        self, record: ImageRecord, features: ZoomOutFeatures, captions: Mapping[int, str]
    ) -> ExplanationMaps:
        """Adds the SVMs' probabilities."""
        scores = self.head.score_superpixels(features).numpy()
        superpixels = np.asarray(features.superpixels)
        panels = [Panel(title, scores[superpixels, label - 1]) for label, title in captions.items()]
        return {"SVM probabilities": panels, **super().explain(record, features, captions)}

    def _encode_tagged_image(self, record: ImageRecord, tags: TagRecord) -> ZoomOutFeatures:
        features = self._traced_encode(decode_image(record.image), tags.multi_hot)
        return ZoomOutFeatures(*map(np.asarray, features))

    def _compute_descriptors(self, record: ImageRecord) -> np.ndarray:
        return np.asarray(self._traced_descriptors(decode_image(record.image)))

    def _fit_projection(
        self, images: ImageShards, sample_count: int, classifier_fingerprint: str, trainer: Trainer
    ) -> str:
        """Returns the fingerprint of the projection's weights."""

        def estimate_weights() -> _ProjectionWeights:
            rng = np.random.default_rng(trainer.seed)
            sample = []
            records = itertools.islice(read_all(images), sample_count)
            for descriptors in parallel_map(self._compute_descriptors, records):
                indices = rng.permutation(len(descriptors))[:_SAMPLE_SUPERPIXELS_PER_IMAGE]
                sample.append(descriptors[indices])
                update_progress()
            weights = self.head.projection.estimate_weights(np.concatenate(sample), trainer.seed)
            return _ProjectionWeights(weights)

        settings = (
            classifier_fingerprint,
            self.fcn.settings,
            self._settings.superpixels,
            self._settings.compactness,
            self._settings.dimensions,
            trainer.seed,
        )
        stage = Stage(trainer.work_directory, "projection", _ProjectionWeights, settings)
        record, fingerprint = stage.reduce(estimate_weights, images, sample_count)
        self.head.projection.set_weights(record.weights)
        return fingerprint

    def _fit_svms(
        self, features: Shards[ZoomOutFeatures], tag_matrix: np.ndarray, trainer: Trainer
    ) -> None:
        settings = self._settings.svm
        bag_labels = mi_svm.sample_bags(tag_matrix, settings, trainer.seed)
        stage_settings = (compute_digest(bag_labels.tobytes()), settings, trainer.seed)
        svms = mi_svm.initialize_svms(self.head.projection.output_dim, tag_matrix.shape[1])
        for iteration in range(1, settings.iterations + 1):
            refit = functools.partial(
                mi_svm.refit_svms, svms, _read_bags(features), bag_labels, settings, trainer.seed
            )
            stage = Stage(
                trainer.work_directory, f"mi-SVM {iteration}", mi_svm.LinearSvms, stage_settings
            )
            svms, _ = stage.reduce(refit, features, len(bag_labels))
        self.head.svms.set_weights([svms.kernel, svms.bias])


def _read_bags(features: Shards[ZoomOutFeatures]) -> Iterator[np.ndarray]:
    for record in read_all(features):
        update_progress()
        yield record.instances.astype(np.float32)
