"""SAM's prompt encoder: clicks and box corners become tokens, and a mask becomes a map."""

import enum
from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.models import vit

_EPSILON = 1e-6


class PointLabel(enum.IntEnum):
    """The role of a point in a prompt. The values are SAM's."""

    PADDING = -1
    NEGATIVE = 0
    POSITIVE = 1
    TOP_LEFT = 2
    BOTTOM_RIGHT = 3


class PromptEncoder(keras.layers.Layer):
    """Embeds prompts.

    Attributes:
        grid_positions: The position embedding of each image token, [grid_size ** 2, channels].
        no_mask_embedding: [1, channels], which replaces `embed_masks` if there is no mask.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], grid_size: int) -> None:
        """Builds the layers.

        Args:
            weights: The arrays under `prompt_encoder.` in a Hugging Face checkpoint.
            grid_size: The side of the image's coarsest embedding, in tokens.
        """
        super().__init__()
        frequencies = 2 * np.pi * weights["shared_embedding.positional_embedding"]
        self.frequencies = vit.add_frozen_weight(self, frequencies, "float32")
        table = np.concatenate([weights["not_a_point_embed.weight"], weights["point_embed.weight"]])
        self.label_embeddings = vit.add_frozen_weight(self, table, "float32")
        no_mask = weights["no_mask_embed.weight"]
        self.no_mask_embedding = vit.add_frozen_weight(self, no_mask, "float32")
        centers = (np.arange(grid_size, dtype=np.float32) + 0.5) / grid_size
        grid = np.stack(np.meshgrid(centers, centers), axis=-1).reshape(-1, 2)
        self.grid_positions = vit.add_frozen_weight(self, self._embed_positions(grid), "float32")
        self.mask_convolutions = [
            vit.Linear(vit.get_linear_weights(weights, f"mask_embed.conv{number}"))
            for number in (1, 2, 3)
        ]
        self.mask_norms = [
            vit.LayerNorm(vit.get_norm_weights(weights, f"mask_embed.layer_norm{number}"), _EPSILON)
            for number in (1, 2)
        ]
        self.built = True

    def embed_points(self, points: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Embeds each prompt's points, and appends the padding token that SAM was trained with.

        Args:
            points: float32 [prompts, points, 2] of (x, y), as fractions of the image's sides.
            labels: int32 [prompts, points] of `PointLabel`.

        Returns:
            [prompts, points + 1, channels].
        """
        positions = tf.pad(self._embed_positions(points), [[0, 0], [0, 1], [0, 0]])
        labels = tf.pad(labels, [[0, 0], [0, 1]], constant_values=int(PointLabel.PADDING))
        positions *= tf.cast(labels >= 0, tf.float32)[..., None]
        return positions + tf.gather(self.label_embeddings, labels + 1)

    def embed_masks(self, logits: tf.Tensor) -> tf.Tensor:
        """Maps logits [prompts, 4 * grid_size, 4 * grid_size] to [prompts, tokens, channels]."""
        maps = logits[..., None]
        for convolution, norm in zip(self.mask_convolutions, self.mask_norms, strict=False):
            maps = tf.nn.gelu(norm(convolution(tf.nn.space_to_depth(maps, 2))))
        maps = self.mask_convolutions[-1](maps)
        return tf.reshape(maps, [-1, *self.grid_positions.shape])

    def _embed_positions(self, points: tf.Tensor) -> tf.Tensor:
        """Returns the random Fourier features of [..., 2] in 0..1."""
        angles = tf.matmul(2 * points - 1, self.frequencies)
        return tf.concat([tf.sin(angles), tf.cos(angles)], axis=-1)
