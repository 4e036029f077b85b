"""Prediction with heatmaps and a class-agnostic prior (Shimoda and Yanai, section III-E-2)."""

import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from wsseg_tf.config.saliency import FcnGbpRecipe
from wsseg_tf.inference.networks import HeadOutput
from wsseg_tf.methods.common.fcn import Fcn, FcnOutput
from wsseg_tf.methods.fcn_gbp.objectness import compute_objectness
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.ops.resizing import resize_maps


class ResizedImage(NamedTuple):
    """The FCN's input, uint8 RGB [height, width, 3]."""

    image: tf.Tensor


class FcnGbpHead(keras.Model):
    """The encoder and the head. Tags select the gradients, so encoding only resizes the image."""

    def __init__(self, fcn: Fcn, recipe: FcnGbpRecipe) -> None:
        super().__init__()
        self.classifier = fcn.classifier
        self._fcn = fcn
        self._saliency_settings = recipe.saliency
        self._settings = recipe.fcn_gbp
        self.built = True

    @property
    def feature_spec(self) -> ResizedImage:
        """See `Encoder.feature_spec`."""
        return ResizedImage(IMAGE_SPEC)

    def encode_for_prediction(self, image: tf.Tensor) -> ResizedImage:
        """See `Encoder.encode_for_prediction`."""
        return ResizedImage(self._fcn.resize_input(image))

    def classify(self, features: ResizedImage, multi_hot_tags: tf.Tensor | None) -> HeadOutput:
        """See `Head.classify`."""
        settings = self._settings
        output = self._fcn(features.image, self._saliency_settings, multi_hot_tags)
        pixel_prior = self._compute_pixel_prior(features.image, output)
        image_prior = multi_hot_tags
        if image_prior is None:
            image_prior = tf.sigmoid(output.tag_logits + settings.shift)
        heatmaps = tf.sigmoid(output.heatmap_logits + settings.shift)
        heatmaps = resize_maps(heatmaps, tf.shape(features.image)[:2])
        probabilities = fuse_heatmaps_with_prior(heatmaps, image_prior, pixel_prior, settings.delta)
        return HeadOutput(probabilities, tf.sigmoid(output.tag_logits))

    def _compute_pixel_prior(self, image: tf.Tensor, output: FcnOutput) -> tf.Tensor:
        size = tf.shape(image)[:2]
        if self._settings.prior == "saliency":
            return output.saliency
        if self._settings.prior == "proposals":
            function = functools.partial(compute_objectness, settings=self._settings.proposals)
            return tf.reshape(tf.numpy_function(function, [image], tf.float32), size)
        return tf.ones(size)


def fuse_heatmaps_with_prior(
    heatmaps: tf.Tensor, image_prior: tf.Tensor, pixel_prior: tf.Tensor, delta: float
) -> tf.Tensor:
    """Equation 10.

    Args:
        heatmaps: [tags, height, width].
        image_prior: [tags], the probability that each class is in the image.
        pixel_prior: [height, width], the probability that each pixel is in any object.
        delta: The background's score. It wins where no class's product exceeds it.

    Returns:
        The scores [labels, height, width], normalized to sum to 1 at each pixel.
    """
    products = heatmaps * image_prior[:, None, None] * pixel_prior
    scores = tf.pad(products, [[1, 0], [0, 0], [0, 0]], constant_values=delta)
    return scores / tf.reduce_sum(scores, axis=0)
