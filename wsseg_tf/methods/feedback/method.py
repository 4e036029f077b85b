"""The `feedback` method: an architecture's networks, trained by the round loop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from wsseg_tf.config.base import FeedbackRecipe
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.shards import ImageRecord, ImageShards
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.sources import Source
from wsseg_tf.methods.common.trunk_features import TrunkFeatures
from wsseg_tf.methods.feedback.architecture import Architecture, EncodedDataset
from wsseg_tf.methods.feedback.deeplab.architecture import DeepLabArchitecture
from wsseg_tf.methods.feedback.detection import apply_nms
from wsseg_tf.methods.feedback.mlp.architecture import MlpArchitecture
from wsseg_tf.methods.feedback.rounds import FeedbackRounds, RoundCallback, count_training_steps
from wsseg_tf.methods.interface import ExplanationMaps, Method, Panel, TrainingResult, TrainingSet
from wsseg_tf.models.trunk import FeaturesT, Trunk
from wsseg_tf.training.trainer import Trainer

# By `feedback.architecture`. Each takes (recipe, trunk, tag_count).
_ARCHITECTURES: dict[str, Callable[[Any, Any, int], Architecture[Any, Any]]] = {
    "mlp": MlpArchitecture,
    "deeplab": DeepLabArchitecture,
}
_EXPLAINED_PROPOSAL_COUNT = 4


class FeedbackMethod(Method[FeaturesT]):
    """Augmented feedback on a frozen trunk.

    Attributes:
        architecture: The networks.
        round_callback: If set, it is called after each round of `train`.
    """

    def __init__(self, recipe: FeedbackRecipe, trunk: Trunk[FeaturesT], tag_count: int) -> None:
        self._settings = recipe.feedback
        self._trunk_features = TrunkFeatures(trunk)
        self.architecture = _ARCHITECTURES[recipe.feedback.architecture](recipe, trunk, tag_count)
        self.round_callback: RoundCallback | None = None
        self.trunk = trunk
        self.encoder = trunk
        self.head = self.architecture.head

    @property
    def has_localizer(self) -> bool:
        """Whether the recipe has enough rounds to train the localizer."""
        return self._settings.rounds >= self.architecture.first_localizer_round

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {
            **self._trunk_features.get_stage_functions(),
            **self.architecture.get_stage_functions(),
        }

    def fingerprint_input_files(self, images: ImageShards) -> list[Sequence[str]]:
        return self.architecture.fingerprint_input_files(images)

    def extract_prediction_features(self, extractor: FeatureExtractor) -> Source[FeaturesT | None]:
        return self._trunk_features.extract_for_prediction(extractor)

    def encode_dataset(self, extractor: FeatureExtractor) -> EncodedDataset[FeaturesT, Any]:
        """Returns the features and the proposals of images, at the training resolution."""
        features = self._trunk_features.extract(extractor)
        return self.architecture.extract_proposals(extractor, features)

    def train(
        self, data: TrainingSet, extractor: FeatureExtractor, trainer: Trainer
    ) -> TrainingResult[FeaturesT]:
        architecture = self.architecture
        encoded = self.encode_dataset(extractor)
        classifier_inputs = architecture.extract_classifier_inputs(extractor, encoded.features)
        image_count = len(data.tag_matrix)
        step_counts = architecture.count_steps(image_count)
        total = count_training_steps(self._settings, step_counts, image_count)
        with track_phase("Training", total, "step"):
            components = architecture.build_components(data, encoded, classifier_inputs, trainer)
            rounds = FeedbackRounds(
                components, data, self._settings, trainer.seed, trainer.work_directory
            )
            history = rounds.run(self.round_callback)
        return TrainingResult(encoded.features, history)

    def detect_boxes(self, record: ImageRecord, features: FeaturesT) -> np.ndarray:
        """Returns an image's detections, as `apply_nms` does, from its trunk `features`."""
        proposals, localizer_input = self.architecture.generate_proposals(record, features)
        scores = self.architecture.score_proposals(localizer_input)
        return apply_nms(proposals.compute_boxes(), scores)

    def explain(
        self, record: ImageRecord, features: FeaturesT, captions: Mapping[int, str]
    ) -> ExplanationMaps:
        """Returns the terms of the prediction, and each class's highest-scoring proposals."""
        architecture = self.architecture
        maps = {
            heading: [Panel(title, values[label - 1]) for label, title in captions.items()]
            for heading, values in architecture.compute_class_maps(features).items()
        }
        if self.has_localizer:
            proposals, localizer_input = architecture.generate_proposals(record, features)
            scores = architecture.score_proposals(localizer_input)
            for label, title in captions.items():
                class_scores = scores[label - 1]
                maps[architecture.proposal_heading.format(title)] = [
                    Panel(f"{class_scores[i]:.2f}", proposals.members[i][proposals.superpixels])
                    for i in np.argsort(-class_scores)[:_EXPLAINED_PROPOSAL_COUNT]
                ]
        return maps
