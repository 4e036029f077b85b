"""Prediction with zoom-out features (Shimoda and Yanai, section III-E-1)."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.config.saliency import ZoomOutRecipe
from wsseg_tf.inference.networks import HeadOutput
from wsseg_tf.methods.common.fcn import Fcn, FcnOutput
from wsseg_tf.methods.zoom_out.crf import solve_superpixel_crf
from wsseg_tf.methods.zoom_out.features import PooledFeatures, Projection, pool_zoom_out_features


class ZoomOutFeatures(NamedTuple):
    """The head's input for one image.

    Attributes:
        superpixels: int32 [height, width].
        instances: float16 [superpixels, dimensions], the projected descriptors: mi-SVM's bag.
        colors: float32 [superpixels, 3], in LUV.
        saliency: float32 [superpixels].
        presence: float32 [tags], the image classifier's probabilities.
        is_present: bool [tags], the classes that the saliency was computed for.
    """

    superpixels: np.ndarray
    instances: np.ndarray
    colors: np.ndarray
    saliency: np.ndarray
    presence: np.ndarray
    is_present: np.ndarray


class ZoomOutHead(keras.Model):
    """The encoder and the head. SLIC, the pooling and the graph cut run in Python."""

    def __init__(
        self, fcn: Fcn, channel_counts: Sequence[int], tag_count: int, recipe: ZoomOutRecipe
    ) -> None:
        super().__init__()
        self.classifier = fcn.classifier
        self._fcn = fcn
        self._saliency_settings = recipe.saliency
        self._settings = recipe.zoom_out
        self.projection = Projection(channel_counts, recipe.zoom_out.dimensions)
        self.svms = keras.layers.Dense(tag_count, name="svms", dtype="float32")
        self.svms.build([None, self.projection.output_dim])
        self.built = True

    @property
    def feature_spec(self) -> ZoomOutFeatures:
        """See `Encoder.feature_spec`."""
        return ZoomOutFeatures(
            superpixels=tf.TensorSpec([None, None], tf.int32),
            instances=tf.TensorSpec([None, self.projection.output_dim], tf.float16),
            colors=tf.TensorSpec([None, 3]),
            saliency=tf.TensorSpec([None]),
            presence=tf.TensorSpec([None]),
            is_present=tf.TensorSpec([None], tf.bool),
        )

    def compute_descriptors(self, image: tf.Tensor) -> tf.Tensor:
        """Maps uint8 [height, width, 3] to the projection's input, [superpixels, channels]."""
        pooled, _ = self._pool_features(image, None)
        return pooled.descriptors

    def encode(self, image: tf.Tensor, multi_hot_tags: tf.Tensor | None) -> ZoomOutFeatures:
        """Encodes uint8 [height, width, 3]. Without tags, the classifier decides which apply."""
        pooled, output = self._pool_features(image, multi_hot_tags)
        features = ZoomOutFeatures(
            superpixels=pooled.superpixels,
            instances=tf.cast(self.projection(pooled.descriptors), tf.float16),
            colors=pooled.colors,
            saliency=pooled.saliency,
            presence=tf.sigmoid(output.tag_logits),
            is_present=output.is_present,
        )
        shapes = (spec.shape for spec in self.feature_spec)
        return ZoomOutFeatures(*map(tf.ensure_shape, features, shapes))

    def encode_for_prediction(self, image: tf.Tensor) -> ZoomOutFeatures:
        """See `Encoder.encode_for_prediction`."""
        return self.encode(image, None)

    def score_superpixels(self, features: ZoomOutFeatures) -> tf.Tensor:
        """Returns the SVMs' probabilities, [superpixels, tags]."""
        return tf.sigmoid(self.svms(features.instances))

    def classify(self, features: ZoomOutFeatures, multi_hot_tags: tf.Tensor | None) -> HeadOutput:
        """See `Head.classify`."""
        is_present = features.is_present if multi_hot_tags is None else multi_hot_tags > 0
        solve_crf = functools.partial(solve_superpixel_crf, smoothness=self._settings.smoothness)
        scores = self.score_superpixels(features)
        inputs = [scores, is_present, features.saliency, features.colors, features.superpixels]
        marginals = tf.numpy_function(solve_crf, inputs, tf.float32)
        probabilities = tf.gather(marginals, features.superpixels, axis=1)
        probabilities = tf.ensure_shape(probabilities, [self.svms.units + 1, None, None])
        return HeadOutput(probabilities, features.presence)

    def _pool_features(
        self, image: tf.Tensor, multi_hot_tags: tf.Tensor | None
    ) -> tuple[PooledFeatures, FcnOutput]:
        image = self._fcn.resize_input(image)
        output = self._fcn(image, self._saliency_settings, multi_hot_tags)
        pooled = pool_zoom_out_features(image, output.activations, output.saliency, self._settings)
        return pooled, output
