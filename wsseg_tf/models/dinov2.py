"""DINOv2 (Oquab et al.; registers from Darcet et al.) as a Keras model, at any aspect ratio."""

import dataclasses
from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.models import vit
from wsseg_tf.models.trunk import PatchFeatures

_MAX_PATCH_SIZE = 64


@dataclasses.dataclass(frozen=True)
class DinoV2Config:
    """The architecture, named as in a Hugging Face `config.json`.

    The names and the order of the fields enter the trunk's fingerprint.

    Raises:
        ValueError: If a size is invalid. Those not checked here must match the weights' shapes.
    """

    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    mlp_ratio: int
    patch_size: int
    image_size: int
    layer_norm_eps: float
    num_register_tokens: int = 0

    def __post_init__(self) -> None:
        for name in ("num_hidden_layers", "num_attention_heads"):
            if getattr(self, name) < 1:
                raise ValueError(f"Invalid config: {name}={getattr(self, name)} is less than 1.")
        if self.hidden_size % self.num_attention_heads:
            raise ValueError(
                f"Invalid config: num_attention_heads={self.num_attention_heads} does not divide"
                f" hidden_size={self.hidden_size}."
            )
        if not 0 < self.patch_size <= _MAX_PATCH_SIZE:
            raise ValueError(
                f"Invalid config: patch_size={self.patch_size} is not in 1..{_MAX_PATCH_SIZE}."
            )

    @classmethod
    def from_json(cls, values: JsonObject) -> "DinoV2Config":
        """Returns the config in a parsed `config.json`, whose other keys are ignored.

        Raises:
            ValueError: If a required key is missing, or a size is invalid.
        """
        if values.get("use_swiglu_ffn"):
            raise ValueError("Unsupported config: use_swiglu_ffn=true, as in DINOv2 giant.")
        arguments = {}
        for field in dataclasses.fields(cls):
            if field.name in values:
                arguments[field.name] = values[field.name]
            elif field.default is dataclasses.MISSING:
                raise ValueError(f"Invalid config: {field.name} is missing.")
        return cls(**arguments)


class DinoV2(keras.Model):
    """The frozen vision transformer, with its pretrained weights."""

    def __init__(self, config: DinoV2Config, weights: Mapping[str, np.ndarray], dtype: str) -> None:
        """Builds the network.

        Args:
            config: The architecture.
            weights: float32 arrays, named as in a Hugging Face checkpoint.
            dtype: The type to compute in, "float32" or "bfloat16".

        Raises:
            KeyError: If a weight is missing.
            ValueError: If the embeddings' shapes do not match `config`.
        """
        super().__init__(dtype=dtype, trainable=False, autocast=False)
        self.config = config
        self.patch_embedding = vit.Linear(_get_patch_embedding_weights(weights, config), dtype)

        positions = weights["embeddings.position_embeddings"][0]
        grid_size = config.image_size // config.patch_size
        patch_positions = positions[1:].reshape(grid_size, grid_size, -1)
        self.position_embeddings = vit.add_frozen_weight(self, patch_positions, "float32")
        prefix_tokens = [weights["embeddings.cls_token"][0] + positions[:1]]
        if config.num_register_tokens:
            prefix_tokens.append(weights["embeddings.register_tokens"][0])
        self.prefix_tokens = vit.add_frozen_weight(self, np.concatenate(prefix_tokens), dtype)

        self.blocks = [
            vit.TransformerBlock(
                _get_block_weights(weights, f"encoder.layer.{index}"),
                head_count=config.num_attention_heads,
                epsilon=config.layer_norm_eps,
                activation=tf.nn.gelu,
                dtype=dtype,
            )
            for index in range(config.num_hidden_layers)
        ]
        norm_weights = vit.get_norm_weights(weights, "layernorm")
        self.norm = vit.LayerNorm(norm_weights, config.layer_norm_eps, dtype)
        self.built = True

    def call(self, image: tf.Tensor) -> PatchFeatures:
        """Computes the features of one image.

        Args:
            image: RGB, float32 [height, width, 3] in 0..255. Its sides are multiples of the patch
                size.

        Returns:
            The features. `patch_tokens` and `cls_token` have the model's compute dtype.
        """
        rows = tf.shape(image)[0] // self.config.patch_size
        columns = tf.shape(image)[1] // self.config.patch_size
        image = tf.cast(vit.normalize_image(image), self.compute_dtype)
        tokens = self.patch_embedding(vit.extract_patches(image, self.config.patch_size))
        tokens += tf.cast(self._interpolate_position_embeddings(rows, columns), self.compute_dtype)
        tokens = tf.concat([self.prefix_tokens, tokens], axis=0)
        for block in self.blocks:
            tokens, attention = block(tokens)
        tokens = self.norm(tokens)

        prefix_count = self.prefix_tokens.shape[0]
        cls_attention = tf.reduce_mean(tf.cast(attention[:, 0, prefix_count:], tf.float32), axis=0)
        feature_dim = self.config.hidden_size
        return PatchFeatures(
            patch_tokens=tf.reshape(tokens[prefix_count:], [rows, columns, feature_dim]),
            cls_token=tokens[0],
            attention=tf.reshape(cls_attention / tf.reduce_mean(cls_attention), [rows, columns]),
        )

    def _interpolate_position_embeddings(self, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
        """Returns the position embeddings of this grid, [rows * columns, feature_dim]."""
        grid_size, _, feature_dim = self.position_embeddings.shape
        # Only the checkpoints with registers were trained with antialiasing.
        antialias = self.config.num_register_tokens > 0
        row_matrix = vit.build_bicubic_matrix(grid_size, rows, antialias)
        column_matrix = vit.build_bicubic_matrix(grid_size, columns, antialias)
        embeddings = row_matrix @ tf.reshape(self.position_embeddings, [grid_size, -1])
        embeddings = column_matrix @ tf.reshape(embeddings, [rows, grid_size, feature_dim])
        return tf.reshape(embeddings, [-1, feature_dim])


def _get_patch_embedding_weights(
    weights: Mapping[str, np.ndarray], config: DinoV2Config
) -> vit.LinearWeights:
    """Returns the strided convolution as a linear layer on `vit.extract_patches`."""
    name = "embeddings.patch_embeddings.projection"
    kernel = weights[f"{name}.weight"].transpose(0, 2, 3, 1).reshape(config.hidden_size, -1)
    return vit.LinearWeights(kernel.T, weights[f"{name}.bias"])


def _get_block_weights(weights: Mapping[str, np.ndarray], name: str) -> vit.BlockWeights:
    attention_output = vit.get_linear_weights(weights, f"{name}.attention.output.dense")
    mlp_output = vit.get_linear_weights(weights, f"{name}.mlp.fc2")
    return vit.BlockWeights(
        attention_norm=vit.get_norm_weights(weights, f"{name}.norm1"),
        attention=vit.AttentionWeights(
            query=vit.get_linear_weights(weights, f"{name}.attention.attention.query"),
            key=vit.get_linear_weights(weights, f"{name}.attention.attention.key"),
            value=vit.get_linear_weights(weights, f"{name}.attention.attention.value"),
            output=attention_output.scale_outputs(weights[f"{name}.layer_scale1.lambda1"]),
        ),
        mlp_norm=vit.get_norm_weights(weights, f"{name}.norm2"),
        mlp=vit.MlpWeights(
            hidden=vit.get_linear_weights(weights, f"{name}.mlp.fc1"),
            output=mlp_output.scale_outputs(weights[f"{name}.layer_scale2.lambda1"]),
        ),
    )
