"""VGG16 as a trunk: the frozen blocks that all networks of a recipe share. There may be none."""

import functools
from pathlib import Path

import tensorflow as tf

from wsseg_tf.config.vgg16 import Vgg16TrunkSettings
from wsseg_tf.core.fingerprints import compute_file_digest, compute_fingerprint
from wsseg_tf.models import large_fov
from wsseg_tf.models.checkpoints import CHECKPOINT_FILES
from wsseg_tf.models.precision import resolve_precision
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16 import (
    CUT_LAYERS,
    INPUT_SIZE,
    STANDARD_GEOMETRY,
    ConvBlocks,
    Convolution,
    Vgg16Classifier,
)
from wsseg_tf.models.vgg16_weights import BLOCKS, Vgg16Weights
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.resizing import compute_scaled_size, crop_and_resize, resize_image

BOXES_SPEC = tf.TensorSpec([None, 4])

# A proposal's mask is sampled at this size or more, and then averaged down to the crop size.
_MIN_MASK_SIZE = 28
# LargeFOV's strides. Its 3 x 3 first pools would not suit frozen weights, which cannot adapt.
_TRUNK_GEOMETRY = (*STANDARD_GEOMETRY[:3], *large_fov.GEOMETRY[3:])


class Vgg16Trunk:
    """A `Trunk[ConvFeatures]` that resizes an image, and runs the blocks up to the cut layer.

    Attributes:
        weights: The ImageNet weights of the whole network.
        cut: The layer whose output the feature maps are.
        classifier_cut: `cut`, or "fc6" if the classifiers keep that layer frozen too.
        precision: The dtype that the networks compute in.
        stride: The output stride: pixels of the resized image per position of the maps.
        long_side: The long side of the resized image, a multiple of 8.
        crop_size: The side of standard VGG16's maps at `cut` for a 224-pixel input.
        feature_dim: The number of channels of the maps.
        padding_value: The value that pads the maps: 0, or the mean intensity at "pixels".
        feature_spec: The `tf.TensorSpec` of the maps.
    """

    def __init__(self, checkpoint_directory: Path, settings: Vgg16TrunkSettings) -> None:
        """Loads the frozen blocks.

        Args:
            checkpoint_directory: A checkpoint in timm's layout.
            settings: The cut layer, the resolution and the precision.

        Raises:
            CheckpointError: If the checkpoint is corrupt, or is not of VGG16.
        """
        self._checkpoint_directory = checkpoint_directory
        self.weights = Vgg16Weights(checkpoint_directory)
        self.classifier_cut = settings.cut
        self.cut = "pool5" if settings.cut == "fc6" else settings.cut
        self.precision = resolve_precision(settings.precision)
        block_count = CUT_LAYERS.index(self.cut)
        self.stride: int = min(2**block_count, large_fov.STRIDE)
        self.crop_size: int = INPUT_SIZE // 2**block_count
        self.long_side = round(settings.long_side / large_fov.STRIDE) * large_fov.STRIDE
        if self.cut == "pixels":
            self.feature_dim = 3
            self.padding_value = round(float(self.weights.mean.mean()))
            self._maps_dtype = tf.uint8
        else:
            self.feature_dim = self.weights.count_channels(BLOCKS[block_count - 1][-1])
            self.padding_value = 0
            self._maps_dtype = tf.float16
        self.network = ConvBlocks(
            self.weights, ("pixels", self.cut), _TRUNK_GEOMETRY, self.precision, trainable=False
        )
        self.feature_spec = ConvFeatures(
            maps=tf.TensorSpec([None, None, self.feature_dim], self._maps_dtype)
        )

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the weights and settings that determine the result of `encode`."""
        return self.compute_fingerprint(self.precision)

    @functools.cached_property
    def _file_digests(self) -> list[str]:
        return [compute_file_digest(self._checkpoint_directory / name) for name in CHECKPOINT_FILES]

    def compute_fingerprint(self, precision: str) -> str:
        """Returns the `fingerprint` that this trunk has on a machine that uses `precision`."""
        return compute_fingerprint(self._file_digests, self.cut, self.long_side, precision)

    @property
    def prediction_fingerprint(self) -> str:
        """Equals `fingerprint`: training and prediction have the same resolution."""
        return self.fingerprint

    @property
    def bytes_per_image(self) -> int:
        """The size of the maps of a 4:3 image."""
        position_count = (self.long_side // self.stride) ** 2 * 3 // 4
        bytes_per_value: int = self._maps_dtype.size
        return position_count * self.feature_dim * bytes_per_value

    def encode(self, image: tf.Tensor) -> ConvFeatures:
        """Computes the feature maps of uint8 [height, width, 3], resized to `long_side`."""
        size = compute_scaled_size(image, self.long_side // large_fov.STRIDE) * large_fov.STRIDE
        resized = resize_image(image, size)
        maps = tf.round(resized) if self.cut == "pixels" else self.network(resized[None])[0]
        return ConvFeatures(maps=tf.cast(tf.cast(maps, tf.float32), self._maps_dtype))

    def encode_for_prediction(self, image: tf.Tensor) -> ConvFeatures:
        """Equals `encode`: training and prediction have the same resolution."""
        return self.encode(image)

    def build_classifier(self, tag_count: int, seed: int) -> Vgg16Classifier:
        """Builds the layers of VGG16 above `classifier_cut`.

        The image classifier and the localizer both have this architecture, so weights can be
        copied between them.

        Args:
            tag_count: The number of logits.
            seed: Seeds the initial weights of the output layer.

        Returns:
            A trainable network.
        """
        return Vgg16Classifier(self.weights, self.classifier_cut, tag_count, self.precision, seed)

    def build_frozen_fc6(self) -> Convolution:
        """Returns the pretrained fc6 as a frozen, unpadded 7 x 7 convolution."""
        weights = self.weights.read_layer("fc6")
        return Convolution("fc6", weights, self.precision, padded=False, trainable=False)

    def crop_boxes(self, maps: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """Crops the feature maps to each box.

        Args:
            maps: [rows, columns, feature_dim].
            boxes: float32 [boxes, 4] of (top, left, bottom, right), as fractions of the sides.

        Returns:
            float32 [boxes, crop_size, crop_size, feature_dim].
        """
        maps = tf.ensure_shape(maps, [None, None, self.feature_dim])
        return crop_and_resize(maps, boxes, self.crop_size)

    def crop_proposals(
        self,
        maps: tf.Tensor,
        proposals: Proposals,
        boxes: tf.Tensor,
        indices: tf.Tensor,
        outside_weight: float,
    ) -> tf.Tensor:
        """Crops the feature maps to the boxes of some proposals, and masks each crop.

        Args:
            maps: [rows, columns, feature_dim].
            proposals: All proposals of the image, as arrays or tensors.
            boxes: float32 [proposals, 4], the result of `proposals.compute_boxes()`.
            indices: int [n], the proposals to crop.
            outside_weight: The weight of the features outside a proposal's mask. 1 keeps them, and
                0 replaces them with `padding_value`.

        Returns:
            float32 [n, crop_size, crop_size, feature_dim].
        """
        boxes = tf.ensure_shape(tf.gather(boxes, indices), [None, 4])
        crops = self.crop_boxes(maps, boxes)
        if outside_weight == 1:
            return crops
        mask_size = max(self.crop_size, _MIN_MASK_SIZE)
        superpixels = crop_and_resize(proposals.superpixels[..., None], boxes, mask_size, "nearest")
        members = tf.cast(tf.gather(proposals.members, indices), tf.float32)
        masks = tf.gather(members, tf.cast(superpixels, tf.int32), batch_dims=1)
        pool_size = mask_size // self.crop_size
        masks = tf.nn.avg_pool2d(masks, pool_size, pool_size, "VALID")
        weights = outside_weight + (1 - outside_weight) * masks
        return self.padding_value + (crops - self.padding_value) * weights
