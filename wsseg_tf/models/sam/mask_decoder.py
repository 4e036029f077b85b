"""SAM 2's mask decoder: a two-way transformer between the prompts' tokens and the image's."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.models import vit
from wsseg_tf.models.checkpoints import select_weights
from wsseg_tf.models.sam.image_encoder import ImageEmbedding

_TRANSFORMER_EPSILON = 1e-5
_UPSAMPLING_EPSILON = 1e-6
# The token at index 0 predicts occlusion in videos. Its output is not used.
_IOU_TOKEN_INDEX = 1
_FIRST_MASK_TOKEN_INDEX = 2

_Weights = Mapping[str, np.ndarray]


class TwoWayBlock(keras.layers.Layer):
    """The prompt attends to itself and to the image, and then the image to the prompt."""

    def __init__(self, weights: _Weights, head_count: int, is_first: bool) -> None:
        super().__init__()
        self._is_first = is_first
        self.self_attention = _build_attention(weights, "self_attn", head_count)
        self.prompt_to_image = _build_attention(weights, "cross_attn_token_to_image", head_count)
        self.mlp = _build_mlp(weights, "mlp")
        self.image_to_prompt = _build_attention(weights, "cross_attn_image_to_token", head_count)
        self.norms = [
            vit.LayerNorm(vit.get_norm_weights(weights, f"layer_norm{n}"), _TRANSFORMER_EPSILON)
            for n in (1, 2, 3, 4)
        ]
        self.built = True

    def call(
        self,
        tokens: tf.Tensor,
        image: tf.Tensor,
        token_positions: tf.Tensor,
        image_positions: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Updates `tokens` and `image`, both [prompts, n, channels]. `image` may be broadcast."""
        if self._is_first:  # The tokens still equal their positions.
            tokens, _ = self.self_attention(tokens, tokens, tokens)
        else:
            query = tokens + token_positions
            tokens += self.self_attention(query, query, tokens)[0]
        tokens = self.norms[0](tokens)
        image_key = image + image_positions
        tokens += self.prompt_to_image(tokens + token_positions, image_key, image)[0]
        tokens = self.norms[1](tokens)
        tokens = self.norms[2](tokens + self.mlp(tokens))
        image += self.image_to_prompt(image_key, tokens + token_positions, tokens)[0]
        return tokens, self.norms[3](image)


class MaskDecoder(keras.layers.Layer):
    """Predicts four masks per prompt: one for an unambiguous prompt, and three alternatives."""

    def __init__(self, config: JsonObject, weights: _Weights, grid_size: int) -> None:
        """Builds the network.

        Args:
            config: The `mask_decoder_config` of a Hugging Face checkpoint.
            weights: That checkpoint's arrays under `mask_decoder.`.
            grid_size: The side of the image's coarsest embedding, in tokens.
        """
        super().__init__()
        self._grid_size = grid_size
        head_count = config["num_attention_heads"]
        names = ("obj_score_token", "iou_token", "mask_tokens")
        output_tokens = np.concatenate([weights[f"{name}.weight"] for name in names])
        self.output_tokens = vit.add_frozen_weight(self, output_tokens, "float32")
        transformer = select_weights(weights, "transformer.")
        self.blocks = [
            TwoWayBlock(select_weights(transformer, f"layers.{index}."), head_count, index == 0)
            for index in range(config["num_hidden_layers"])
        ]
        self.attention = _build_attention(transformer, "final_attn_token_to_image", head_count)
        norm_weights = vit.get_norm_weights(transformer, "layer_norm_final_attn")
        self.norm = vit.LayerNorm(norm_weights, _TRANSFORMER_EPSILON)
        self.upsampling = [_build_upsampling(weights, f"upscale_conv{n}") for n in (1, 2)]
        norm_weights = vit.get_norm_weights(weights, "upscale_layer_norm")
        self.upsampling_norm = vit.LayerNorm(norm_weights, _UPSAMPLING_EPSILON)
        self.hypernetworks = [
            _build_mlp(weights, f"output_hypernetworks_mlps.{index}")
            for index in range(len(weights["mask_tokens.weight"]))
        ]
        self.iou_head = _build_mlp(weights, "iou_prediction_head")
        self.built = True

    def call(
        self,
        embedding: ImageEmbedding,
        image_positions: tf.Tensor,
        point_embeddings: tf.Tensor,
        mask_embeddings: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Decodes a batch of prompts on one image.

        Args:
            embedding: The image's features.
            image_positions: [grid_size ** 2, channels].
            point_embeddings: [prompts, points, channels].
            mask_embeddings: [prompts, grid_size ** 2, channels], or [1, channels] for all.

        Returns:
            The masks' logits, [prompts, 4, 4 * grid_size, 4 * grid_size], and their predicted IoU,
            [prompts, 4].
        """
        output_tokens = tf.repeat(self.output_tokens[None], tf.shape(point_embeddings)[0], axis=0)
        tokens = token_positions = tf.concat([output_tokens, point_embeddings], axis=1)
        # Without masks, the prompts share the first block's projections of the image.
        image = embedding.stride_16[None] + mask_embeddings
        for block in self.blocks:
            tokens, image = block(tokens, image, token_positions, image_positions)
        attended, _ = self.attention(tokens + token_positions, image + image_positions, image)
        tokens = self.norm(tokens + attended)

        pixels = self._upsample(image, embedding.stride_8, level=0)
        pixels = tf.nn.gelu(self.upsampling_norm(pixels))
        pixels = tf.nn.gelu(self._upsample(pixels, embedding.stride_4, level=1))
        classifiers = [
            hypernetwork(tokens[:, index])
            for index, hypernetwork in enumerate(self.hypernetworks, _FIRST_MASK_TOKEN_INDEX)
        ]
        logits = tf.matmul(tf.stack(classifiers, axis=1), pixels, transpose_b=True)
        size = 4 * self._grid_size
        return (
            tf.reshape(logits, [-1, len(classifiers), size, size]),
            tf.sigmoid(self.iou_head(tokens[:, _IOU_TOKEN_INDEX])),
        )

    def _upsample(self, tokens: tf.Tensor, skip: tf.Tensor, level: int) -> tf.Tensor:
        """Applies a transposed convolution of stride 2, and adds the skip connection."""
        size = self._grid_size * 2**level
        token_count, channel_count = skip.shape
        maps = tf.reshape(self.upsampling[level](tokens), [-1, size, size, 4 * channel_count])
        return tf.reshape(tf.nn.depth_to_space(maps, 2), [-1, token_count, channel_count]) + skip


def _build_attention(weights: _Weights, name: str, head_count: int) -> vit.Attention:
    projections = [vit.get_linear_weights(weights, f"{name}.{letter}_proj") for letter in "qkvo"]
    return vit.Attention(vit.AttentionWeights(*projections), head_count)


def _build_mlp(weights: _Weights, name: str) -> vit.Mlp:
    names = [f"{name}.{layer}" for layer in ("proj_in", "layers.0", "proj_out")]
    layers = [vit.get_linear_weights(weights, n) for n in names if f"{n}.weight" in weights]
    return vit.Mlp(layers, tf.nn.relu)


def _build_upsampling(weights: _Weights, name: str) -> vit.Linear:
    """Returns a 2 x 2 transposed convolution as a linear layer before `depth_to_space`."""
    kernel = weights[f"{name}.weight"].transpose(0, 2, 3, 1)
    bias = np.tile(weights[f"{name}.bias"], 4)
    return vit.Linear(vit.LinearWeights(kernel.reshape(len(kernel), -1), bias))
