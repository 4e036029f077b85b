"""SAM 2's image encoder: a Hiera backbone (Ryali et al.) and a feature pyramid.

The input is a square of a fixed size. Maps are therefore kept as row-major tokens, and attention
windows are constant indices into those.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.models import vit
from wsseg_tf.models.checkpoints import select_weights

_PATCH_STRIDE = 4
_PATCH_PADDING = 3
_EPSILON = 1e-6


class ImageEmbedding(NamedTuple):
    """The features of one image, each float32 [rows * columns, channels] in row-major order.

    Attributes:
        stride_4: 32 channels, which the mask decoder adds while it upsamples.
        stride_8: 64 channels, likewise.
        stride_16: 256 channels, to which the prompts attend.
    """

    stride_4: tf.Tensor
    stride_8: tf.Tensor
    stride_16: tf.Tensor


class HieraBlock(keras.layers.Layer):
    """A pre-norm block with windowed attention. The first of a stage also pools by 2."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], grid_size: int, window_size: int, head_count: int
    ) -> None:
        """Builds the block.

        Args:
            weights: Its arrays, named as in a Hugging Face checkpoint without the block's prefix.
            grid_size: The side of the input, in tokens.
            window_size: The side of an attention window, in input tokens.
            head_count: The number of attention heads.
        """
        super().__init__()
        self._grid_size = grid_size
        self._head_count = head_count
        self.attention_norm = _build_norm(weights, "layer_norm1")
        kernel, bias = vit.get_linear_weights(weights, "attn.qkv")
        query, key, value = map(vit.LinearWeights, np.split(kernel, 3, 1), np.split(bias, 3))
        self.query = vit.Linear(vit.scale_query_weights(query, head_count))
        self.key = vit.Linear(key)
        self.value = vit.Linear(value)
        self.output_projection = vit.Linear(vit.get_linear_weights(weights, "attn.proj"))
        self.mlp_norm = _build_norm(weights, "layer_norm2")
        mlp_weights = [vit.get_linear_weights(weights, f"mlp.proj_{end}") for end in ("in", "out")]
        self.mlp = vit.Mlp(mlp_weights, tf.nn.gelu)

        self.shortcut = None
        stride = 1
        if "proj.weight" in weights:
            self.shortcut = vit.Linear(vit.get_linear_weights(weights, "proj"))
            stride = 2
        self.output_grid_size = grid_size // stride
        self._key_indices = compute_window_indices(grid_size, window_size)
        self._query_indices = compute_window_indices(self.output_grid_size, window_size // stride)
        # Padding has the highest index, so it sorts last.
        self._inverse_indices = np.argsort(self._query_indices, None)[: self.output_grid_size**2]
        self.built = True

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Maps [grid_size ** 2, inputs] to [output_grid_size ** 2, outputs]."""
        normalized = self.attention_norm(tokens)
        query = self.query(normalized)
        if self.shortcut is not None:
            tokens = self._pool_tokens(self.shortcut(normalized))
            query = self._pool_tokens(query)
        # Windows are padded with zero tokens, and attend to them. Projecting just one is cheaper.
        padded = tf.pad(normalized, [[0, 1], [0, 0]])
        attended, _ = vit.apply_attention(
            tf.gather(query, self._query_indices.clip(max=self.output_grid_size**2 - 1)),
            tf.gather(self.key(padded), self._key_indices),
            tf.gather(self.value(padded), self._key_indices),
            self._head_count,
        )
        attended = tf.gather(tf.reshape(attended, [-1, query.shape[-1]]), self._inverse_indices)
        tokens += self.output_projection(attended)
        return tokens + self.mlp(self.mlp_norm(tokens))

    def _pool_tokens(self, tokens: tf.Tensor) -> tf.Tensor:
        channel_count = tokens.shape[-1]
        maps = tf.reshape(tokens, [1, self._grid_size, self._grid_size, channel_count])
        return tf.reshape(tf.nn.max_pool2d(maps, 2, 2, "VALID"), [-1, channel_count])


class ImageEncoder(keras.layers.Layer):
    """Computes the `ImageEmbedding` of a square image."""

    def __init__(self, config: JsonObject, weights: Mapping[str, np.ndarray], size: int) -> None:
        """Builds the network.

        Args:
            config: The `backbone_config` of a Hugging Face checkpoint.
            weights: All of that checkpoint's arrays.
            size: The side of the input in pixels, a multiple of 32.
        """
        super().__init__()
        backbone = select_weights(weights, "vision_encoder.backbone.")
        grid_size = size // _PATCH_STRIDE
        self._coarsest_grid_size = size // 32
        kernel = backbone["patch_embed.projection.weight"].transpose(2, 3, 1, 0)
        self.patch_kernel = vit.add_frozen_weight(self, kernel, "float32")
        offsets = _compute_positions(backbone, grid_size) + backbone["patch_embed.projection.bias"]
        self.patch_offsets = vit.add_frozen_weight(self, offsets, "float32")
        self.stages = _build_stages(config, backbone, grid_size)

        # The checkpoint numbers the pyramid's projections from the coarsest.
        laterals = [
            vit.get_linear_weights(weights, f"vision_encoder.neck.convs.{index}")
            for index in (3, 2, 1, 0)
        ]
        # Nothing nonlinear separates the two finest from the decoder's projections of them.
        for level in (0, 1):
            second = vit.get_linear_weights(weights, f"mask_decoder.conv_s{level}")
            laterals[level] = _compose_linear(laterals[level], second)
        no_memory = weights["no_memory_embedding"].ravel()  # The image is not a video frame.
        laterals[2] = laterals[2]._replace(bias=laterals[2].bias + no_memory)
        self.laterals = [vit.Linear(lateral) for lateral in laterals]
        self.built = True

    def call(self, image: tf.Tensor) -> ImageEmbedding:
        """Encodes RGB, float32 [size, size, 3] in 0..255."""
        padding = [[0, 0], *[[_PATCH_PADDING] * 2] * 2, [0, 0]]
        batch = vit.normalize_image(image)[None]
        maps = tf.nn.conv2d(batch, self.patch_kernel, _PATCH_STRIDE, padding)
        tokens = tf.reshape(maps, self.patch_offsets.shape) + self.patch_offsets
        levels = []
        for blocks, lateral in zip(self.stages, self.laterals, strict=True):
            for block in blocks:
                tokens = block(tokens)
            levels.append(lateral(tokens))
        stride_4, stride_8, stride_16, stride_32 = levels
        indices = np.arange(self._coarsest_grid_size**2).reshape(self._coarsest_grid_size, -1)
        upsampled = tf.gather(stride_32, indices.repeat(2, axis=0).repeat(2, axis=1).ravel())
        return ImageEmbedding(stride_4, stride_8, stride_16 + upsampled)


def compute_window_indices(grid_size: int, window_size: int) -> np.ndarray:
    """Partitions a square grid, which is padded at its bottom and right, into windows.

    Returns:
        int32 [windows, window_size ** 2] of row-major indices. Padding is `grid_size ** 2`.
    """
    count = math.ceil(grid_size / window_size)
    indices = np.arange(grid_size**2, dtype=np.int32).reshape(grid_size, grid_size)
    padded = np.pad(indices, (0, count * window_size - grid_size), constant_values=grid_size**2)
    windows = padded.reshape(count, window_size, count, window_size).swapaxes(1, 2)
    return windows.reshape(count**2, window_size**2)


def _build_stages(
    config: JsonObject, weights: Mapping[str, np.ndarray], grid_size: int
) -> list[list[HieraBlock]]:
    stages: list[list[HieraBlock]] = []
    for stage, block_count in enumerate(config["blocks_per_stage"]):
        first_index = sum(map(len, stages))
        blocks = []
        for index in range(first_index, first_index + block_count):
            # A stage's first block still has the resolution and the windows of the previous one.
            input_stage = max(stage - 1, 0) if index == first_index else stage
            window_size = config["window_size_per_stage"][input_stage]
            if index in config["global_attention_blocks"]:
                window_size = grid_size
            head_count = config["num_attention_heads_per_stage"][stage]
            block_weights = select_weights(weights, f"blocks.{index}.")
            blocks.append(HieraBlock(block_weights, grid_size, window_size, head_count))
            grid_size = blocks[-1].output_grid_size
        stages.append(blocks)
    return stages


def _compute_positions(weights: Mapping[str, np.ndarray], grid_size: int) -> np.ndarray:
    """Returns the interpolated global embedding plus the tiled local one, [tokens, channels]."""
    global_embedding = weights["pos_embed"][0]
    local_embedding = weights["pos_embed_window"][0]
    matrix = vit.build_bicubic_matrix(global_embedding.shape[1], grid_size, antialias=False).numpy()
    repeat_count = grid_size // local_embedding.shape[1]
    positions = matrix @ global_embedding @ matrix.T
    positions += np.tile(local_embedding, (1, repeat_count, repeat_count))
    return np.asarray(positions).reshape(len(positions), -1).T


def _compose_linear(first: vit.LinearWeights, second: vit.LinearWeights) -> vit.LinearWeights:
    return vit.LinearWeights(first.kernel @ second.kernel, first.bias @ second.kernel + second.bias)


def _build_norm(weights: Mapping[str, np.ndarray], name: str) -> vit.LayerNorm:
    return vit.LayerNorm(vit.get_norm_weights(weights, name), _EPSILON)
