"""Assembles the networks and components of Qi et al."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from wsseg_tf.config.vgg16 import DeepLabFeedbackRecipe
from wsseg_tf.datasets.shards import ImageRecord, ImageShards
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import AbsentSource, zip_sources
from wsseg_tf.methods.common.fc6_features import FrozenFc6
from wsseg_tf.methods.common.image_classifier import ClassifierTraining
from wsseg_tf.methods.feedback.architecture import Architecture, EncodedDataset, StepCounts
from wsseg_tf.methods.feedback.components import (
    Branch,
    CachedFunction,
    FeedbackComponents,
    create_proposal_scorer,
)
from wsseg_tf.methods.feedback.deeplab import tasks
from wsseg_tf.methods.feedback.deeplab.head import DeepLabHead
from wsseg_tf.methods.feedback.deeplab.localizer_inputs import (
    CropInputs,
    Fc6Inputs,
    LocalizerInputs,
)
from wsseg_tf.methods.feedback.deeplab.proposal_sources import BoxedProposals, ProposalSource
from wsseg_tf.methods.feedback.deeplab.seed_refinement import refine_seeds_with_grabcut
from wsseg_tf.methods.interface import TagRecord, TrainingSet
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16 import INPUT_SIZE
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.tracing import trace
from wsseg_tf.training.trainer import Trainer

# Each crop of 224 pixels takes 26 MB to score. Smaller crops are scored in larger batches.
_FULL_SIZE_CROPS_PER_BATCH = 16


class DeepLabArchitecture(Architecture[ConvFeatures, Any]):
    """The paper's networks. The localizer starts as the image classifier (Algorithm 2)."""

    first_localizer_round = 0
    proposal_heading = "Top proposals for {}, which give boxes only"

    def __init__(self, recipe: DeepLabFeedbackRecipe, trunk: Vgg16Trunk, tag_count: int) -> None:
        settings = recipe.feedback
        self._settings = settings
        self._trunk = trunk
        self._tag_count = tag_count
        self.head = DeepLabHead(trunk, tag_count)
        self._proposal_source = ProposalSource(settings.proposals)
        fc6 = FrozenFc6(trunk)
        self._classifier_training = ClassifierTraining(trunk, fc6, tag_count, settings.tagger)
        outside_weight = settings.localization.outside
        self._localizer_inputs: LocalizerInputs[Any]
        if trunk.classifier_cut == "fc6":
            self._localizer_inputs = Fc6Inputs(trunk, fc6, outside_weight, settings.proposals.count)
        else:
            self._localizer_inputs = CropInputs(trunk, outside_weight)

        @trace(input_signature=[self._localizer_inputs.spec, tf.TensorSpec([None], tf.int32)])
        def run_localizer(item: Any, indices: tf.Tensor) -> tf.Tensor:
            inputs = self._localizer_inputs.gather(item, indices)
            return tf.sigmoid(self.head.localizer.compute_tag_logits(inputs))

        @trace(input_signature=[trunk.feature_spec, tf.TensorSpec([tag_count])])
        def run_segmentation(features: ConvFeatures, multi_hot_tags: tf.Tensor) -> tf.Tensor:
            stride = settings.segmentation.feedback_step
            return self.head.classify_with_stride(features, multi_hot_tags, stride).probabilities

        self._run_localizer = run_localizer
        self._run_segmentation = run_segmentation

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {
            self._proposal_source.stage.id: self._proposal_source.stage.function,
            **self._localizer_inputs.get_stage_functions(),
            **self._classifier_training.get_stage_functions(),
        }

    def fingerprint_input_files(self, images: ImageShards) -> list[Sequence[str]]:
        return self._proposal_source.fingerprint_input_files(images)

    def extract_proposals(
        self, extractor: FeatureExtractor, features: Shards[ConvFeatures]
    ) -> EncodedDataset[ConvFeatures, Any]:
        proposals = self._proposal_source.extract(extractor)
        localizer_inputs = self._localizer_inputs.extract(extractor, features, proposals)
        return EncodedDataset(features, proposals, localizer_inputs)

    def extract_classifier_inputs(
        self, extractor: FeatureExtractor, features: Shards[ConvFeatures]
    ) -> Shards[Any]:
        return self._classifier_training.extract_inputs(extractor, features)

    def generate_proposals(
        self, record: ImageRecord, features: ConvFeatures
    ) -> tuple[Proposals, Any]:
        boxed = self._proposal_source.generate(record)
        return boxed.proposals, self._localizer_inputs.compute(features, boxed)

    def score_proposals(self, localizer_input: Any) -> np.ndarray:
        indices = np.arange(self._localizer_inputs.count_proposals(localizer_input), dtype=np.int32)
        item = tf.nest.map_structure(tf.convert_to_tensor, localizer_input)  # Once for all batches.
        batch_size = _FULL_SIZE_CROPS_PER_BATCH * INPUT_SIZE // self._trunk.crop_size
        batches = [indices[start : start + batch_size] for start in indices[::batch_size]]
        return np.concatenate([self._run_localizer(item, batch) for batch in batches]).T

    def compute_class_maps(self, features: ConvFeatures) -> dict[str, np.ndarray]:
        probabilities = self.head.classify(features, None).probabilities
        return {"Probability before the CRF": probabilities[1:].numpy()}

    def count_steps(self, image_count: int) -> StepCounts:
        return StepCounts(
            initialization=self._settings.tagger.schedule.steps,
            segmentation=self._settings.segmentation.schedule.steps,
            localization=self._settings.localization.schedule.steps,
        )

    def build_components(
        self,
        data: TrainingSet,
        encoded: EncodedDataset[ConvFeatures, Any],
        classifier_inputs: Shards[Any],
        trainer: Trainer,
    ) -> FeedbackComponents:
        settings = self._settings
        head = self.head
        classifier_task = self._classifier_training.create_task(trainer.seed)
        source = zip_sources(classifier_inputs, data.tags)
        classifier = trainer.fit("tagger", classifier_task, source, head.localizer)

        segmentation_task = tasks.create_segmentation_task(
            self._trunk, data.tag_matrix.mean(axis=0), settings.segmentation, trainer.seed
        )
        segmenter = CachedFunction(
            self._compute_tag_maps, encoded.features, settings.segmentation.feedback_step
        )
        localization_task = tasks.create_localization_task(
            self._trunk,
            self._localizer_inputs,
            self._tag_count,
            settings.selection.batch,
            settings.localization,
            trainer.seed,
        )
        localizer = create_proposal_scorer(
            self.score_proposals, encoded.localizer_inputs, settings.localization.outside
        )
        return FeedbackComponents(
            proposals=encoded.proposals.view(Proposals),
            initial_scorer=localizer.extend_settings(classifier.fingerprint),
            initial_maps=AbsentSource(data.images.sizes),
            seed_refiner=CachedFunction(self._refine_seeds, encoded.proposals, settings.cut),
            segmentation=Branch(trainer, segmentation_task, head.segmentation, segmenter),
            localization=Branch(trainer, localization_task, head.localizer, localizer, classifier),
        )

    def _compute_tag_maps(self, features: ConvFeatures, tags: TagRecord) -> np.ndarray:
        return np.asarray(self._run_segmentation(features, tags.multi_hot))[tags.indices]

    def _refine_seeds(self, proposals: BoxedProposals, seeds: np.ndarray) -> np.ndarray:
        return refine_seeds_with_grabcut(proposals.image, seeds, self._settings.cut)
