"""Zoom-out features (Mostajabi et al.; Shimoda and Yanai, section IV-B-2)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import keras
import numpy as np
import tensorflow as tf
from sklearn.utils.extmath import randomized_svd

from wsseg_tf.config.saliency import ZoomOutSettings
from wsseg_tf.models.vgg16_weights import BLOCKS, Vgg16Weights
from wsseg_tf.ops.superpixels import SuperpixelPool, compute_slic_superpixels

LAYERS = (*(name for block in BLOCKS for name in block), "pool5", "fc7")


class PooledFeatures(NamedTuple):
    """The superpixels of an image, and means over each.

    Attributes:
        superpixels: int32 [height, width].
        descriptors: float32 [superpixels, channels], the activations of all `LAYERS`.
        colors: float32 [superpixels, 3], in LUV.
        saliency: float32 [superpixels].
    """

    superpixels: tf.Tensor
    descriptors: tf.Tensor
    colors: tf.Tensor
    saliency: tf.Tensor


def count_layer_channels(weights: Vgg16Weights) -> list[int]:
    """Returns the number of channels of each of `LAYERS`."""
    return [weights.count_channels("conv5_3" if name == "pool5" else name) for name in LAYERS]


def pool_zoom_out_features(
    image: tf.Tensor,
    activations: Mapping[str, tf.Tensor],
    saliency: tf.Tensor,
    settings: ZoomOutSettings,
) -> PooledFeatures:
    """Segments an image with SLIC, and averages over each superpixel. It calls Python.

    Args:
        image: uint8 RGB [height, width, 3].
        activations: The output [1, rows, columns, channels] of each of `LAYERS`, by name.
        saliency: [height, width].
        settings: The number and the compactness of the superpixels.
    """

    def pool_arrays(
        image: np.ndarray, saliency: np.ndarray, *layers: np.ndarray
    ) -> list[np.ndarray]:
        superpixels = compute_slic_superpixels(image, settings.superpixels, settings.compactness)
        pool = SuperpixelPool(superpixels)
        luv_image = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Luv)
        descriptors = np.hstack([pool(maps[0]) for maps in layers])
        return [superpixels, descriptors, pool(luv_image), pool(saliency[..., None])[:, 0]]

    inputs = [image, saliency, *(activations[name] for name in LAYERS)]
    output_types = [tf.int32, tf.float32, tf.float32, tf.float32]
    return PooledFeatures(*tf.numpy_function(pool_arrays, inputs, output_types))


class Projection(keras.layers.Layer):
    """Standardizes each layer's features, and optionally reduces their dimension by PCA.

    Attributes:
        output_dim: The size of the result.
    """

    def __init__(self, channel_counts: Sequence[int], component_count: int) -> None:
        """Creates the layer with zero weights.

        Args:
            channel_counts: The size of each layer's part of the input.
            component_count: The number of principal components to keep. 0 disables PCA.
        """
        super().__init__(name="projection")
        input_dim = sum(channel_counts)
        self._channel_counts = tuple(channel_counts)
        self._uses_pca = 0 < component_count < input_dim
        self.output_dim = component_count if self._uses_pca else input_dim
        self.mean = self.add_weight([input_dim], "zeros", name="mean")
        self.scale = self.add_weight([input_dim], "zeros", name="scale")
        if self._uses_pca:
            self.components = self.add_weight([input_dim, component_count], "zeros", name="axes")
        self.built = True

    def call(self, descriptors: tf.Tensor) -> tf.Tensor:
        """Maps [superpixels, channels] to [superpixels, output_dim]."""
        standardized = (descriptors - self.mean) * self.scale
        return standardized @ self.components if self._uses_pca else standardized

    def estimate_weights(self, sample: np.ndarray, seed: int) -> list[np.ndarray]:
        """Returns weights that give every layer the same variance, with a total of 1.

        Args:
            sample: Descriptors [samples, channels].
            seed: Of the randomized SVD.
        """
        mean = sample.mean(axis=0)
        sample = sample - mean
        offsets = np.cumsum([0, *self._channel_counts[:-1]])
        variances = np.add.reduceat(np.einsum("nc,nc->c", sample, sample), offsets) / len(sample)
        layer_scales = np.maximum(variances * len(offsets), 1e-12) ** -0.5
        scale = np.repeat(layer_scales, self._channel_counts)
        if not self._uses_pca:
            return [mean, scale]
        sample *= scale
        _, _, components = randomized_svd(sample, self.output_dim, n_iter=2, random_state=seed)
        # A small sample has fewer components than were requested.
        missing_count = self.output_dim - len(components)
        return [mean, scale, np.pad(components.T, [(0, 0), (0, missing_count)])]
