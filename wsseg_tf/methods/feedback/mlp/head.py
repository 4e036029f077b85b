"""The head of the default recipe: the segmentation network, gated by the other two networks."""

from typing import NamedTuple

import keras
import tensorflow as tf

from wsseg_tf.config.mlp_feedback import MlpFeedbackSettings, SegmentationSettings
from wsseg_tf.inference.networks import HeadOutput
from wsseg_tf.methods.feedback.mlp.layers import (
    ImageClassifier,
    PatchClassifier,
    ProposalClassifier,
    Prototypes,
    pool_proposal_features,
)
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.ops.normalization import compute_top_k_mean, normalize_by_max
from wsseg_tf.ops.random_walk import RandomWalk
from wsseg_tf.ops.region_hierarchy import build_region_hierarchy

_PRESENCE_TOP_K = 5
# If every patch's similarity is above this, the object is taken to fill the image.
_MAX_SIMILARITY_OFFSET = 0.4
# A bias of 20 gives a sigmoid near 1, so an untrained localizer gates no class.
_UNTRAINED_LOCALIZER_BIAS = 20.0


class SegmentationNetwork(keras.Model):
    """A weighted sum of MLP logits and prototype-similarity logits.

    Each similarity map is min-max normalized within the image. That covers a whole object even in
    an unusual view, but it also responds to absent classes, so every class needs a gate.
    """

    def __init__(self, feature_dim: int, tag_count: int, settings: SegmentationSettings) -> None:
        super().__init__(name="segmentation")
        self.settings = settings
        self.classifier = PatchClassifier(feature_dim, tag_count, settings.hidden, seed=0)
        self.prototypes = Prototypes(feature_dim, tag_count)
        self.built = True

    def compute_mlp_logits(self, patch_tokens: tf.Tensor) -> tf.Tensor:
        """Maps [rows, columns, feature_dim] to [labels, rows, columns]."""
        return tf.transpose(self.classifier(patch_tokens), [2, 0, 1])

    def compute_similarity(self, patch_tokens: tf.Tensor, walk: RandomWalk) -> tf.Tensor:
        """Maps [rows, columns, feature_dim] to similarities [tags, rows, columns] in 0..1."""
        steps = self.settings.prototypes.spread.steps
        return _normalize_min_max(walk.propagate(self.prototypes(patch_tokens), steps))

    def combine_terms(
        self, mlp_logits: tf.Tensor, similarity: tf.Tensor, gates: tf.Tensor
    ) -> tf.Tensor:
        """Returns the class probabilities, [labels, rows, columns].

        Args:
            mlp_logits: The result of `compute_mlp_logits`.
            similarity: The result of `compute_similarity`.
            gates: In 0..1, and broadcast to [tags, rows, columns]. They multiply each class's odds.
        """
        settings = self.settings.prototypes
        prototype_logits = settings.share * settings.sharpness * (similarity - settings.threshold)
        logits = (1 - settings.share) * mlp_logits
        logits += _prepend_background(prototype_logits + tf.math.log(gates))
        return tf.nn.softmax(logits, axis=0)


class PredictionTerms(NamedTuple):
    """A prediction without tags, and the maps that it is computed from.

    Attributes:
        mlp_logits: [labels, rows, columns].
        similarity: [tags, rows, columns], to the prototypes.
        gates: [tags, rows, columns], the product of both gates.
        probabilities: See `HeadOutput`.
        presence: See `HeadOutput`.
    """

    mlp_logits: tf.Tensor
    similarity: tf.Tensor
    gates: tf.Tensor
    probabilities: tf.Tensor
    presence: tf.Tensor


class MlpHead(keras.Model):
    """The image classifier, the segmentation network and the localizer."""

    def __init__(self, feature_dim: int, tag_count: int, settings: MlpFeedbackSettings) -> None:
        super().__init__()
        self.settings = settings
        self.image_classifier = ImageClassifier(
            feature_dim, tag_count, settings.tagger.top_share, seed=0
        )
        self.segmentation = SegmentationNetwork(feature_dim, tag_count, settings.segmentation)
        self.localizer = ProposalClassifier(
            feature_dim,
            tag_count,
            settings.localization.hidden,
            seed=0,
            initial_bias=_UNTRAINED_LOCALIZER_BIAS,
        )
        self.built = True

    def classify(self, features: PatchFeatures, multi_hot_tags: tf.Tensor | None) -> HeadOutput:
        """See `Head.classify`."""
        if multi_hot_tags is None:
            terms = self.compute_prediction_terms(features)
            return HeadOutput(terms.probabilities, terms.presence)
        patch_tokens = tf.cast(features.patch_tokens, tf.float32)
        presence = tf.sqrt(self._compute_joint_presence(patch_tokens, features.cls_token))
        return HeadOutput(self.segment_with_tags(patch_tokens, multi_hot_tags), presence)

    def compute_prediction_terms(self, features: PatchFeatures) -> PredictionTerms:
        """Segments an image whose classes are unknown.

        Class probabilities are multiplied by two gates, each min(gain * p, 1). One p is the class's
        probability in the image, and the other the localizer's support at the patch.
        """
        settings = self.settings.prediction
        patch_tokens = tf.cast(features.patch_tokens, tf.float32)
        joint_presence = self._compute_joint_presence(patch_tokens, features.cls_token)
        gates = tf.minimum(settings.presence_gain * joint_presence, 1)[:, None, None]
        gates *= tf.minimum(settings.support_gain * self._compute_support(patch_tokens), 1)
        walk = self._build_random_walk(patch_tokens)
        mlp_logits = self.segmentation.compute_mlp_logits(patch_tokens)
        similarity = self.segmentation.compute_similarity(patch_tokens, walk)
        probabilities = self.segmentation.combine_terms(mlp_logits, similarity, gates)
        probabilities = walk.propagate(probabilities, settings.smoothing_steps)
        return PredictionTerms(
            mlp_logits, similarity, gates, probabilities, tf.sqrt(joint_presence)
        )

    def segment_with_tags(self, patch_tokens: tf.Tensor, multi_hot_tags: tf.Tensor) -> tf.Tensor:
        """Segments an image whose classes are known, and suppresses their context.

        Args:
            patch_tokens: float32 [rows, columns, feature_dim].
            multi_hot_tags: float32 [tags].

        Returns:
            Probabilities [labels, rows, columns].
        """
        walk = self._build_random_walk(patch_tokens)
        probabilities = self.segmentation.combine_terms(
            self.segmentation.compute_mlp_logits(patch_tokens),
            self.segmentation.compute_similarity(patch_tokens, walk),
            gates=multi_hot_tags[:, None, None],
        )
        objectness = walk.propagate(self.image_classifier.compute_objectness(patch_tokens)[None], 1)
        return suppress_context(probabilities, objectness, self.settings.segmentation.context_power)

    def score_proposals(
        self, patch_tokens: tf.Tensor, superpixels: tf.Tensor, members: tf.Tensor
    ) -> tf.Tensor:
        """Returns probabilities [tags, proposals]. See `pool_proposal_features` for the shapes."""
        logits = self.localizer(pool_proposal_features(patch_tokens, superpixels, members))
        return tf.transpose(tf.sigmoid(logits))

    def _compute_joint_presence(self, patch_tokens: tf.Tensor, cls_token: tf.Tensor) -> tf.Tensor:
        """Returns the MLP's top-k mean probability times the image classifier's, [tags]."""
        class_maps = tf.nn.softmax(self.segmentation.compute_mlp_logits(patch_tokens), axis=0)[1:]
        flat_maps = tf.reshape(class_maps, [tf.shape(class_maps)[0], -1])
        mlp_presence = compute_top_k_mean(flat_maps, _PRESENCE_TOP_K)
        return mlp_presence * self.image_classifier.compute_presence(patch_tokens, cls_token)

    def _compute_support(self, patch_tokens: tf.Tensor) -> tf.Tensor:
        """Returns the top score of the proposals that cover each patch, [tags, rows, columns]."""
        superpixels, members = build_region_hierarchy(patch_tokens, self.settings.leaves)
        scores = self.score_proposals(patch_tokens, superpixels, members)
        max_scores = tf.reduce_max(scores[..., None] * tf.cast(members, tf.float32), axis=1)
        return tf.gather(max_scores, superpixels, axis=1)

    def _build_random_walk(self, patch_tokens: tf.Tensor) -> RandomWalk:
        return RandomWalk(patch_tokens, self.settings.segmentation.prototypes.spread)


def suppress_context(probabilities: tf.Tensor, objectness: tf.Tensor, power: float) -> tf.Tensor:
    """Lowers each class where the objectness is below that of its confident patches.

    Co-occurring context, such as the rails under a train, cannot be separated by tags, but it has
    a lower objectness than the object. The comparison is within one class and image, so a class
    with a uniformly low objectness, such as a table, is unaffected.

    Args:
        probabilities: [labels, rows, columns].
        objectness: [1, rows, columns], in 0..1.
        power: The exponent of the ratio of a patch's objectness to the class's geometric mean.

    Returns:
        Probabilities [labels, rows, columns].
    """
    log_objectness = tf.math.log(objectness + 1e-6)
    weights = tf.square(probabilities[1:])
    mean_log_objectness = tf.math.divide_no_nan(
        tf.reduce_sum(weights * log_objectness, axis=[1, 2], keepdims=True),
        tf.reduce_sum(weights, axis=[1, 2], keepdims=True),
    )
    penalty = power * tf.minimum(log_objectness - mean_log_objectness, 0)
    return tf.nn.softmax(tf.math.log(probabilities) + _prepend_background(penalty), axis=0)


def _prepend_background(logits: tf.Tensor) -> tf.Tensor:
    return tf.pad(logits, [[1, 0], [0, 0], [0, 0]])


def _normalize_min_max(maps: tf.Tensor) -> tf.Tensor:
    """Removes the offset that propagation adds to a map, which differs between images."""
    maps = normalize_by_max(maps)
    offset = tf.minimum(tf.reduce_min(maps, axis=[1, 2], keepdims=True), _MAX_SIMILARITY_OFFSET)
    return (maps - offset) / (1 - offset)
