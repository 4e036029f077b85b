"""DINOv2 as a trunk: one network, or two whose features are concatenated."""

import functools
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from wsseg_tf.config.mlp_feedback import DinoV2TrunkSettings, SecondTrunkSettings
from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.core.fingerprints import compute_file_digest, compute_fingerprint
from wsseg_tf.models.checkpoints import (
    SECOND_CONFIG_KEY,
    SECOND_WEIGHT_PREFIX,
    WEIGHTS_FILE,
    read_config,
    read_weights,
    select_weights,
)
from wsseg_tf.models.dinov2 import DinoV2, DinoV2Config
from wsseg_tf.models.precision import resolve_precision
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.ops.resizing import compute_scaled_size, resize_image


class DinoV2Trunk:
    """A `PatchTrunk` of one or two DINOv2 networks, each at its own resolution.

    Attributes:
        networks: The first network, and the second if `settings.second` is used.
        precision: The dtype that they compute in.
        feature_dim: The sum of their token sizes.
        max_grid_size: The long side of the grid that `encode` returns, in patches.
        feature_spec: The `tf.TensorSpec` of each feature.
    """

    def __init__(self, checkpoint_directory: Path, settings: DinoV2TrunkSettings) -> None:
        """Loads the networks.

        Args:
            checkpoint_directory: A Hugging Face checkpoint, or the output of `join_checkpoints`.
            settings: The resolutions and the precision.

        Raises:
            CheckpointError: If the checkpoint is corrupt, or is not of DINOv2.
        """
        self._weights_path = checkpoint_directory / WEIGHTS_FILE
        self.precision = resolve_precision(settings.precision)
        self.networks = _load_networks(checkpoint_directory, settings, self.precision)
        self._training_grid_sizes: list[int] = []
        self._prediction_grid_sizes: list[int] = []
        tables: list[DinoV2TrunkSettings | SecondTrunkSettings] = [settings, settings.second]
        for network, table in zip(self.networks, tables, strict=False):
            training_long_side = table.training_scale * table.long_side
            self._training_grid_sizes.append(_compute_grid_size(network, training_long_side))
            self._prediction_grid_sizes.append(_compute_grid_size(network, table.long_side))

        self.feature_dim: int = sum(network.config.hidden_size for network in self.networks)
        self.max_grid_size = self._training_grid_sizes[0]
        self.feature_spec = PatchFeatures(
            patch_tokens=tf.TensorSpec([None, None, self.feature_dim], tf.float16),
            cls_token=tf.TensorSpec([self.feature_dim]),
            attention=tf.TensorSpec([None, None]),
        )

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the weights and settings that determine the result of `encode`."""
        return self.compute_fingerprint(self.precision)

    @functools.cached_property
    def prediction_fingerprint(self) -> str:
        """The same for `encode_for_prediction`. It equals `fingerprint` at equal resolutions."""
        return self._fingerprint_encoding(self._prediction_grid_sizes, self.precision)

    @property
    def bytes_per_image(self) -> int:
        """The size of the float16 patch tokens and the float32 attention of a 4:3 image."""
        patch_count = self.max_grid_size**2 * 3 // 4
        return patch_count * (2 * self.feature_dim + 4)

    def compute_fingerprint(self, precision: str) -> str:
        """Returns the `fingerprint` that this trunk has on a machine that uses `precision`."""
        return self._fingerprint_encoding(self._training_grid_sizes, precision)

    def encode(self, image: tf.Tensor) -> PatchFeatures:
        """Computes the features of uint8 [height, width, 3] at `training_scale * long_side`."""
        return self._encode_image(image, self._training_grid_sizes)

    def encode_for_prediction(self, image: tf.Tensor) -> PatchFeatures:
        """Computes the features of uint8 [height, width, 3] at `long_side`."""
        return self._encode_image(image, self._prediction_grid_sizes)

    @functools.cached_property
    def _weights_digest(self) -> str:
        return compute_file_digest(self._weights_path)

    def _fingerprint_encoding(self, grid_sizes: Sequence[int], precision: str) -> str:
        configs = [network.config for network in self.networks]
        return compute_fingerprint(*configs, self._weights_digest, *grid_sizes, precision)

    def _encode_image(self, image: tf.Tensor, grid_sizes: Sequence[int]) -> PatchFeatures:
        features = [
            _run_network(network, image, grid_size)
            for network, grid_size in zip(self.networks, grid_sizes, strict=True)
        ]
        return concatenate_features(features)


def concatenate_features(features: Sequence[PatchFeatures]) -> PatchFeatures:
    """Combines the features that several networks computed for one image.

    Args:
        features: One entry per network. The others are resized to the grid of the first.

    Returns:
        The tokens concatenated along the channels, and the mean of the attention maps.
    """
    first, *others = features
    if not others:
        return first
    grid_size = tf.shape(first.attention)
    patch_tokens = [first.patch_tokens]
    attention_maps = [first.attention]
    for other in others:
        patch_tokens.append(tf.cast(tf.image.resize(other.patch_tokens, grid_size), tf.float16))
        attention_maps.append(tf.image.resize(other.attention[..., None], grid_size)[..., 0])
    return PatchFeatures(
        patch_tokens=tf.concat(patch_tokens, axis=-1),
        cls_token=tf.concat([entry.cls_token for entry in features], axis=0),
        attention=tf.add_n(attention_maps) / len(features),
    )


def _load_networks(directory: Path, settings: DinoV2TrunkSettings, precision: str) -> list[DinoV2]:
    try:
        config = read_config(directory)
        weights = read_weights(directory / WEIGHTS_FILE)
        networks = [DinoV2(DinoV2Config.from_json(config), weights, precision)]
        if settings.second.is_used:
            second_config = DinoV2Config.from_json(config[SECOND_CONFIG_KEY])
            second_weights = select_weights(weights, SECOND_WEIGHT_PREFIX)
            networks.append(DinoV2(second_config, second_weights, precision))
    except ValueError as error:
        raise CheckpointError(f"{directory} is not a DINOv2 checkpoint. {error}") from error
    except (TypeError, KeyError, AttributeError) as error:
        raise CheckpointError(f"{directory} is not a DINOv2 checkpoint ({error!r}).") from error
    return networks


def _compute_grid_size(network: DinoV2, long_side: float) -> int:
    """Converts a long side from pixels to patches."""
    return max(1, round(long_side / network.config.patch_size))


def _run_network(network: DinoV2, image: tf.Tensor, grid_size: int) -> PatchFeatures:
    """Resizes `image` to a long side of `grid_size` patches, and returns the stored dtypes."""
    size = compute_scaled_size(image, grid_size) * network.config.patch_size
    features = network(resize_image(image, size, "bicubic"))
    return PatchFeatures(
        patch_tokens=tf.cast(tf.cast(features.patch_tokens, tf.float32), tf.float16),
        cls_token=tf.cast(features.cls_token, tf.float32),
        attention=features.attention,
    )
