"""The training of the two branches, on stored patch tokens."""

import functools
from typing import Any, NamedTuple

import tensorflow as tf

from wsseg_tf.config.mlp_feedback import LocalizationSettings, SegmentationSettings
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import zip_sources
from wsseg_tf.methods.feedback.components import Branch, Scorer
from wsseg_tf.methods.feedback.mlp.head import SegmentationNetwork
from wsseg_tf.methods.feedback.mlp.layers import (
    PatchClassifier,
    ProposalClassifier,
    pool_proposal_features,
)
from wsseg_tf.methods.feedback.mlp.patch_bags import sample_patch_bags
from wsseg_tf.methods.feedback.mlp.prototypes import fit_prototypes
from wsseg_tf.methods.feedback.records import ProposalTargets, PseudoMask
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.training.input_pipeline import repeat_records
from wsseg_tf.training.losses import SummedLoss, compute_sigmoid_loss, compute_softmax_loss
from wsseg_tf.training.trainer import Trainer, TrainingTask

_BAG_SIZE = 64
_SHUFFLE_BUFFER_PROPOSALS = 20_000
# Nearly every proposal is a negative for nearly every class.
_INITIAL_LOCALIZER_BIAS = -4.0


class _Bag(NamedTuple):
    patch_tokens: tf.Tensor
    labels: tf.Tensor


class _ProposalExample(NamedTuple):
    pooled_features: tf.Tensor
    targets: tf.Tensor


class SegmentationBranch(Branch):
    """The segmentation branch (section 3.1): trains the MLP, and then fits the prototypes."""

    def __init__(
        self,
        trainer: Trainer,
        network: SegmentationNetwork,
        settings: SegmentationSettings,
        scorer: Scorer,
        tags: Shards[TagRecord],
    ) -> None:
        feature_dim, tag_count = network.prototypes.discriminant.kernel.shape
        task = _create_segmentation_task(feature_dim, tag_count, settings, trainer.seed)
        super().__init__(trainer, task, network.classifier, scorer)
        self._prototypes = network.prototypes
        self._prototype_settings = settings.prototypes
        self._tags = tags

    def train(self, stage_id: str, targets: Shards[Any]) -> tuple[Scorer, float]:
        scorer, loss = super().train(stage_id, targets)
        fingerprint = fit_prototypes(
            self._prototypes,
            zip_sources(zip_sources(scorer.inputs, targets), self._tags),
            self._prototype_settings,
            self.trainer.work_directory,
            f"{stage_id} prototypes",
        )
        return scorer.extend_settings(fingerprint), loss


def create_localization_task(
    feature_dim: int, tag_count: int, settings: LocalizationSettings, seed: int
) -> TrainingTask[ProposalClassifier]:
    """Returns the localization branch's task (section 3.2), on features pooled per proposal."""

    def pool_samples(
        inputs: tuple[PatchFeatures, Proposals], samples: ProposalTargets
    ) -> _ProposalExample:
        features, proposals = inputs
        patch_tokens = tf.cast(features.patch_tokens, tf.float32)
        members = tf.gather(proposals.members, samples.indices)
        pooled_features = pool_proposal_features(patch_tokens, proposals.superpixels, members)
        return _ProposalExample(pooled_features, samples.targets)

    def make_examples(dataset: tf.data.Dataset, seed: int) -> tf.data.Dataset:
        return dataset.map(pool_samples).unbatch().shuffle(_SHUFFLE_BUFFER_PROPOSALS, seed=seed)

    def compute_loss(model: ProposalClassifier, batch: _ProposalExample) -> SummedLoss:
        logits = model(tf.ensure_shape(batch.pooled_features, [None, 2 * feature_dim]))
        return compute_sigmoid_loss(batch.targets, logits)

    dimensions = (feature_dim, tag_count, settings.hidden)
    build_model = functools.partial(ProposalClassifier, *dimensions, seed, _INITIAL_LOCALIZER_BIAS)
    return TrainingTask(build_model, make_examples, compute_loss, settings.schedule, dimensions)


def _create_segmentation_task(
    feature_dim: int, tag_count: int, settings: SegmentationSettings, seed: int
) -> TrainingTask[PatchClassifier]:
    def make_bags(features: PatchFeatures, mask: PseudoMask, positions: tf.Tensor) -> _Bag:
        patch_tokens = tf.gather_nd(features.patch_tokens, positions)
        return _Bag(patch_tokens, tf.gather_nd(mask.labels, positions))

    def make_examples(dataset: tf.data.Dataset, seed: int) -> tf.data.Dataset:
        return sample_patch_bags(repeat_records(dataset), make_bags, _BAG_SIZE, seed)

    def compute_loss(model: PatchClassifier, bags: _Bag) -> SummedLoss:
        patch_tokens = tf.ensure_shape(bags.patch_tokens, [None, _BAG_SIZE, feature_dim])
        return compute_softmax_loss(bags.labels, model(tf.cast(patch_tokens, tf.float32)))

    dimensions = (feature_dim, tag_count, settings.hidden)
    build_model = functools.partial(PatchClassifier, *dimensions, seed)
    return TrainingTask(build_model, make_examples, compute_loss, settings.schedule, dimensions)
