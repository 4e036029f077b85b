"""Assembles the default recipe's networks and components."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from wsseg_tf.config.mlp_feedback import MlpFeedbackRecipe
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor, FeatureStage
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import zip_sources
from wsseg_tf.execution.stage import Stage
from wsseg_tf.methods.feedback.architecture import Architecture, EncodedDataset, StepCounts
from wsseg_tf.methods.feedback.components import (
    Branch,
    CachedFunction,
    FeedbackComponents,
    create_proposal_scorer,
)
from wsseg_tf.methods.feedback.mlp import initial_scores
from wsseg_tf.methods.feedback.mlp.branches import SegmentationBranch, create_localization_task
from wsseg_tf.methods.feedback.mlp.head import MlpHead
from wsseg_tf.methods.feedback.mlp.schedules import scale_schedules
from wsseg_tf.methods.feedback.mlp.seed_refinement import create_seed_refiner
from wsseg_tf.methods.feedback.records import ScoreMaps
from wsseg_tf.methods.interface import TagRecord, TrainingSet
from wsseg_tf.models.trunk import PatchFeatures, PatchTrunk
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.region_hierarchy import build_region_hierarchy
from wsseg_tf.ops.tracing import trace
from wsseg_tf.training.trainer import Trainer

_LocalizerInput = tuple[PatchFeatures, Proposals]


class MlpArchitecture(Architecture[PatchFeatures, _LocalizerInput]):
    """MLP heads on the patch tokens of any vision transformer, with a region hierarchy."""

    first_localizer_round = 1

    def __init__(self, recipe: MlpFeedbackRecipe, trunk: PatchTrunk, tag_count: int) -> None:
        self._settings = recipe.feedback
        self._trunk = trunk
        self._tag_count = tag_count
        self.head = MlpHead(trunk.feature_dim, tag_count, recipe.feedback)
        leaf_count = recipe.feedback.leaves
        self._proposal_stage = FeatureStage(
            id="region hierarchy",
            label="Generating proposals",
            record_type=Proposals,
            function=self._build_proposals,
            settings=leaf_count,
            bytes_per_image=2 * leaf_count**2 + 3 * trunk.max_grid_size**2,
            schema_version=1,
        )

        token_spec = trunk.feature_spec.patch_tokens
        proposal_spec = [
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None, None], tf.bool),
        ]

        @trace(input_signature=[token_spec])
        def build_hierarchy(patch_tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return build_region_hierarchy(tf.cast(patch_tokens, tf.float32), leaf_count)

        @trace(input_signature=[token_spec, *proposal_spec])
        def run_localizer(
            patch_tokens: tf.Tensor, superpixels: tf.Tensor, members: tf.Tensor
        ) -> tf.Tensor:
            return self.head.score_proposals(
                tf.cast(patch_tokens, tf.float32), superpixels, members
            )

        @trace(input_signature=[token_spec, tf.TensorSpec([tag_count])])
        def run_segmentation(patch_tokens: tf.Tensor, multi_hot_tags: tf.Tensor) -> tf.Tensor:
            return self.head.segment_with_tags(tf.cast(patch_tokens, tf.float32), multi_hot_tags)

        self._build_hierarchy = build_hierarchy
        self._run_localizer = run_localizer
        self._run_segmentation = run_segmentation

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {self._proposal_stage.id: self._proposal_stage.function}

    def extract_proposals(
        self, extractor: FeatureExtractor, features: Shards[PatchFeatures]
    ) -> EncodedDataset[PatchFeatures, _LocalizerInput]:
        proposals = extractor.extract(self._proposal_stage, features.split())
        return EncodedDataset(features, proposals, zip_sources(features, proposals))

    def generate_proposals(
        self, record: ImageRecord, features: PatchFeatures
    ) -> tuple[Proposals, _LocalizerInput]:
        proposals = self._build_proposals(features)
        return proposals, (features, proposals)

    def score_proposals(self, localizer_input: _LocalizerInput) -> np.ndarray:
        features, proposals = localizer_input
        return np.asarray(self._run_localizer(features.patch_tokens, *proposals))

    def compute_class_maps(self, features: PatchFeatures) -> dict[str, np.ndarray]:
        terms = self.head.compute_prediction_terms(features)
        return {
            "Prototype similarity": terms.similarity.numpy(),
            "Patch classifier": tf.nn.softmax(terms.mlp_logits, axis=0)[1:].numpy(),
            "Gate: image-level presence times the localizer's support": terms.gates.numpy(),
            "Probability before the CRF": terms.probabilities[1:].numpy(),
        }

    def count_steps(self, image_count: int) -> StepCounts:
        settings = scale_schedules(self._settings, image_count)
        # The initial maps and the prototypes each take one pass over the images.
        return StepCounts(
            initialization=settings.tagger.schedule.steps + image_count,
            segmentation=settings.segmentation.schedule.steps + image_count,
            localization=settings.localization.schedule.steps,
        )

    def build_components(
        self,
        data: TrainingSet,
        encoded: EncodedDataset[PatchFeatures, _LocalizerInput],
        classifier_inputs: Shards[Any],
        trainer: Trainer,
    ) -> FeedbackComponents:
        settings = scale_schedules(self._settings, len(data.tag_matrix))
        dimensions = (self._trunk.feature_dim, self._tag_count)
        task = initial_scores.create_classifier_task(*dimensions, settings.tagger, trainer.seed)
        source = zip_sources(classifier_inputs, data.tags)
        classifier = trainer.fit("tagger", task, source, self.head.image_classifier)
        initial_maps = self._compute_initial_maps(data, encoded, classifier.fingerprint, trainer)

        map_settings = (classifier.fingerprint, settings.segmentation.context_power)
        segmenter = CachedFunction(self._compute_tag_maps, encoded.features, map_settings)
        localizer = create_proposal_scorer(self.score_proposals, encoded.localizer_inputs)
        localizer_task = create_localization_task(*dimensions, settings.localization, trainer.seed)
        return FeedbackComponents(
            proposals=encoded.proposals,
            initial_scorer=CachedFunction(
                initial_scores.average_maps_in_proposals,
                zip_sources(encoded.proposals, initial_maps),
            ),
            initial_maps=initial_maps,
            seed_refiner=create_seed_refiner(
                encoded.features, self._trunk.feature_spec, settings.cut
            ),
            segmentation=SegmentationBranch(
                trainer, self.head.segmentation, settings.segmentation, segmenter, data.tags
            ),
            localization=Branch(trainer, localizer_task, self.head.localizer, localizer),
        )

    def _build_proposals(self, features: PatchFeatures) -> Proposals:
        superpixels, members = self._build_hierarchy(features.patch_tokens)
        return Proposals(superpixels.numpy(), members.numpy())

    def _compute_tag_maps(self, features: PatchFeatures, tags: TagRecord) -> np.ndarray:
        probabilities = self._run_segmentation(features.patch_tokens, tags.multi_hot)
        return np.asarray(probabilities)[tags.indices]

    def _compute_initial_maps(
        self,
        data: TrainingSet,
        encoded: EncodedDataset[PatchFeatures, _LocalizerInput],
        classifier_fingerprint: str,
        trainer: Trainer,
    ) -> Shards[ScoreMaps]:
        settings = self._settings.first_scores
        lacks_negatives = np.asarray(data.tag_matrix.all(axis=0))
        function = initial_scores.create_initial_map_function(
            self.head.image_classifier, self._trunk.feature_spec, lacks_negatives, settings
        )
        stage_settings = (classifier_fingerprint, settings)
        stage = Stage(trainer.work_directory, "initial maps", ScoreMaps, stage_settings)
        return stage.map(function, encoded.features, data.tags)
