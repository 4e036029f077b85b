"""The layers of a frozen vision transformer, for one image at a time.

The layers take arrays, and use no checkpoint's key names. A model such as `dinov2.DinoV2` maps its
checkpoint onto `BlockWeights`. Each `dtype` is the type to compute in: "float32" or "bfloat16".
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

Activation = Callable[[tf.Tensor], tf.Tensor]

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)


class LinearWeights(NamedTuple):
    """The weights of a linear layer: `kernel` [inputs, outputs] and `bias` [outputs]."""

    kernel: np.ndarray
    bias: np.ndarray

    def scale_outputs(self, factor: np.ndarray | float) -> "LinearWeights":
        """Returns the weights with `factor`, a scalar or [outputs], folded into them."""
        return LinearWeights(self.kernel * factor, self.bias * factor)


class NormWeights(NamedTuple):
    """The weights of a layer normalization: `scale` and `bias`, both [feature_dim]."""

    scale: np.ndarray
    bias: np.ndarray


class AttentionWeights(NamedTuple):
    """The four projections of attention. `output` maps back to feature_dim."""

    query: LinearWeights
    key: LinearWeights
    value: LinearWeights
    output: LinearWeights


class MlpWeights(NamedTuple):
    """The projections of an MLP: `hidden` to hidden_dim, and `output` back to feature_dim."""

    hidden: LinearWeights
    output: LinearWeights


class BlockWeights(NamedTuple):
    """The weights of a `TransformerBlock`. Fold any LayerScale into the two output projections."""

    attention_norm: NormWeights
    attention: AttentionWeights
    mlp_norm: NormWeights
    mlp: MlpWeights


class Linear(keras.layers.Layer):
    """A frozen linear layer."""

    def __init__(self, weights: LinearWeights, dtype: str = "float32") -> None:
        super().__init__(name="linear", dtype=dtype)
        self.kernel = add_frozen_weight(self, weights.kernel, dtype)
        self.bias = add_frozen_weight(self, weights.bias, dtype)
        self.built = True

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Maps [..., inputs] to [..., outputs]."""
        return tf.nn.bias_add(tf.matmul(tokens, self.kernel), self.bias)


class LayerNorm(keras.layers.Layer):
    """A frozen layer normalization. It computes in float32, and casts the result to `dtype`."""

    def __init__(self, weights: NormWeights, epsilon: float, dtype: str = "float32") -> None:
        super().__init__(name="norm", dtype=dtype)
        self.scale = add_frozen_weight(self, weights.scale, "float32")
        self.bias = add_frozen_weight(self, weights.bias, "float32")
        self.epsilon = epsilon
        self.built = True

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Normalizes the last axis of [..., feature_dim]."""
        tokens = tf.cast(tokens, tf.float32)
        centered = tokens - tf.reduce_mean(tokens, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centered), -1, keepdims=True)
        normalized = centered * tf.math.rsqrt(variance + self.epsilon)
        return tf.cast(normalized * self.scale + self.bias, self.compute_dtype)


class Attention(keras.layers.Layer):
    """Frozen multi-head attention. `head_count` must divide the projections' output size."""

    def __init__(self, weights: AttentionWeights, head_count: int, dtype: str = "float32") -> None:
        super().__init__(name="attention", dtype=dtype)
        self.head_count = head_count
        self.query = Linear(scale_query_weights(weights.query, head_count), dtype)
        self.key = Linear(weights.key, dtype)
        self.value = Linear(weights.value, dtype)
        self.output_projection = Linear(weights.output, dtype)
        self.built = True

    def call(
        self, query: tf.Tensor, key: tf.Tensor, value: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Wraps `apply_attention` in the four projections."""
        attended, attention = apply_attention(
            self.query(query), self.key(key), self.value(value), self.head_count
        )
        return self.output_projection(attended), attention


class Mlp(keras.layers.Layer):
    """A frozen MLP, with `activation` between its layers."""

    def __init__(
        self, weights: Sequence[LinearWeights], activation: Activation, dtype: str = "float32"
    ) -> None:
        super().__init__(name="mlp", dtype=dtype)
        self.projections = [Linear(layer_weights, dtype) for layer_weights in weights]
        self.activation = activation
        self.built = True

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Maps [..., inputs] to [..., outputs]."""
        for projection in self.projections[:-1]:
            tokens = self.activation(projection(tokens))
        return self.projections[-1](tokens)


class TransformerBlock(keras.layers.Layer):
    """A frozen pre-norm encoder block: self-attention and an MLP, each with a residual."""

    def __init__(
        self,
        weights: BlockWeights,
        *,
        head_count: int,
        epsilon: float,
        activation: Activation,
        dtype: str,
    ) -> None:
        """Builds the block.

        Args:
            weights: Its pretrained weights.
            head_count: The number of attention heads, which must divide feature_dim.
            epsilon: What the layer normalizations add to the variance.
            activation: The MLP's nonlinearity.
            dtype: The type to compute in.
        """
        super().__init__(name="block", dtype=dtype)
        self.attention_norm = LayerNorm(weights.attention_norm, epsilon, dtype)
        self.attention = Attention(weights.attention, head_count, dtype)
        self.mlp_norm = LayerNorm(weights.mlp_norm, epsilon, dtype)
        self.mlp = Mlp(weights.mlp, activation, dtype)
        self.built = True

    def call(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps [tokens, feature_dim] to that shape, and the attention [heads, tokens, tokens]."""
        normalized = self.attention_norm(tokens)
        attended, attention = self.attention(normalized, normalized, normalized)
        tokens += attended
        tokens += self.mlp(self.mlp_norm(tokens))
        return tokens, attention


def apply_attention(
    query: tf.Tensor, key: tf.Tensor, value: tf.Tensor, head_count: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Computes multi-head dot-product attention. Leading axes are broadcast.

    Args:
        query: [..., queries, channels], from the weights of `scale_query_weights`.
        key: [..., keys, channels].
        value: [..., keys, channels].
        head_count: A divisor of channels.

    Returns:
        The result [..., queries, channels], and the attention [..., heads, queries, keys].
    """
    channel_count = query.shape[-1]
    query, key, value = (_split_heads(tokens, head_count) for tokens in (query, key, value))
    attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True))
    heads = _swap_token_and_head_axes(attention @ value)
    return tf.reshape(heads, tf.concat([tf.shape(heads)[:-2], [channel_count]], 0)), attention


def scale_query_weights(weights: LinearWeights, head_count: int) -> LinearWeights:
    """Folds the logits' scale into the query projection, which saves a multiplication per call."""
    return weights.scale_outputs((len(weights.bias) // head_count) ** -0.5)


def get_linear_weights(weights: Mapping[str, np.ndarray], name: str) -> LinearWeights:
    """Returns PyTorch's linear layer `name`, or its convolution as one on flattened patches."""
    kernel = np.moveaxis(weights[f"{name}.weight"], 1, -1)
    return LinearWeights(kernel.reshape(len(kernel), -1).T, weights[f"{name}.bias"])


def get_norm_weights(weights: Mapping[str, np.ndarray], name: str) -> NormWeights:
    """Returns PyTorch's layer normalization `name`."""
    return NormWeights(weights[f"{name}.weight"], weights[f"{name}.bias"])


def normalize_image(image: tf.Tensor) -> tf.Tensor:
    """Standardizes float32 RGB [..., 3] in 0..255 with ImageNet's statistics."""
    return (image / 255 - _IMAGENET_MEAN) / _IMAGENET_STD


def extract_patches(image: tf.Tensor, patch_size: int) -> tf.Tensor:
    """Splits an image into flattened, non-overlapping patches.

    Args:
        image: [height, width, 3], whose sides are multiples of `patch_size`.
        patch_size: The side of a patch, in pixels.

    Returns:
        [rows * columns, patch_size * patch_size * 3]. Both axes are in row-major order.
    """
    rows = tf.shape(image)[0] // patch_size
    columns = tf.shape(image)[1] // patch_size
    patches = tf.reshape(image, [rows, patch_size, columns, patch_size * 3])
    return tf.reshape(tf.transpose(patches, [0, 2, 1, 3]), [-1, patch_size * patch_size * 3])


def add_frozen_weight(layer: keras.layers.Layer, value: np.ndarray, dtype: str) -> keras.Variable:
    """Adds to `layer`, and returns, a non-trainable variable that holds `value` as `dtype`."""
    return layer.add_weight(
        shape=value.shape,
        initializer=lambda shape, dtype: tf.cast(value, dtype),
        dtype=dtype,
        trainable=False,
        autocast=False,
    )


def build_bicubic_matrix(source_size: int, target_size: tf.Tensor, antialias: bool) -> tf.Tensor:
    """Returns PyTorch's bicubic resize, which no TensorFlow op matches, as [target, source]."""
    scale = source_size / tf.cast(target_size, tf.float32)
    centers = (tf.range(target_size, dtype=tf.float32)[:, None] + 0.5) * scale - 0.5
    if antialias:
        taps = np.arange(source_size)  # Taps beyond the border are dropped.
        a = -0.5
        kernel_scale = tf.maximum(scale, 1)
    else:
        taps = np.arange(-2, source_size + 2)  # Taps beyond the border replicate it.
        a = -0.75
        kernel_scale = 1.0
    # Keys's cubic convolution kernel with parameter a, at distance x.
    x = tf.abs(centers - taps.astype(np.float32)) / kernel_scale
    inner_lobe = ((a + 2) * x - (a + 3)) * x * x + 1
    outer_lobe = a * (((x - 5) * x + 8) * x - 4)
    weights = tf.where(x < 1, inner_lobe, tf.where(x < 2, outer_lobe, 0))
    weights = weights @ tf.one_hot(taps.clip(0, source_size - 1), source_size)
    return weights / tf.reduce_sum(weights, axis=1, keepdims=True)


def _split_heads(tokens: tf.Tensor, head_count: int) -> tf.Tensor:
    shape = tf.concat([tf.shape(tokens)[:-1], [head_count, tokens.shape[-1] // head_count]], 0)
    return _swap_token_and_head_axes(tf.reshape(tokens, shape))


def _swap_token_and_head_axes(heads: tf.Tensor) -> tf.Tensor:
    *batch_axes, first, second, channels = range(heads.shape.rank)
    return tf.transpose(heads, [*batch_axes, second, first, channels])
