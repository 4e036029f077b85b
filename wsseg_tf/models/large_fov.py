"""DeepLab-LargeFOV (Chen et al.): VGG16 at output stride 8, with a subsampled, dilated fc6."""

import keras
import tensorflow as tf

from wsseg_tf.models.vgg16 import (
    BlockGeometry,
    ConvBlocks,
    Convolution,
    apply_dropout,
    build_output_layer,
)
from wsseg_tf.models.vgg16_weights import Vgg16Weights

STRIDE = 8
GEOMETRY = (
    BlockGeometry(dilation=1, pool_size=3, pool_stride=2),
    BlockGeometry(dilation=1, pool_size=3, pool_stride=2),
    BlockGeometry(dilation=1, pool_size=3, pool_stride=2),
    BlockGeometry(dilation=1, pool_size=3, pool_stride=1),
    BlockGeometry(dilation=2, pool_size=3, pool_stride=1),
)
_FC6_DILATION = 12


class LargeFov(keras.Model):
    """The segmentation network above a cut layer. A 321 x 321 image gives 41 x 41 logits."""

    def __init__(
        self, weights: Vgg16Weights, cut: str, tag_count: int, precision: str, seed: int
    ) -> None:
        """Builds the network.

        Args:
            weights: The ImageNet weights. fc6 and fc7 keep every fourth channel, and fc6 keeps
                3 x 3 of its 7 x 7 taps.
            cut: The layer whose output is this network's input, from "pixels" to "pool5".
            tag_count: The number of classes besides the background.
            precision: The dtype to compute in.
            seed: Seeds the initial weights of the output layer.
        """
        super().__init__(name="segmentation", autocast=False)
        self.blocks = ConvBlocks(weights, (cut, "pool5"), GEOMETRY, precision)
        kernel, bias = weights.read_layer("fc6")
        fc6_weights = (kernel[::3, ::3, :, ::4], bias[::4])
        self.fc6 = Convolution("fc6", fc6_weights, precision, dilation=_FC6_DILATION)
        kernel, bias = weights.read_layer("fc7")
        self.fc7 = Convolution("fc7", (kernel[..., ::4, ::4], bias[::4]), precision)
        self.fc8 = build_output_layer(len(bias[::4]), tag_count + 1, seed)
        self.built = True

    def call(self, maps: tf.Tensor, seed: tf.Tensor | None = None, stride: int = 1) -> tf.Tensor:
        """Computes the segmentation logits.

        Args:
            maps: [batch, height, width, channels], the output of the cut layer.
            seed: int [2], the dropout seed. None disables dropout.
            stride: A divisor of 12. The result equals `logits[:, ::stride, ::stride]`, and the
                cost of fc6 and the layers above it falls by `stride ** 2`.

        Returns:
            float32 [batch, rows, columns, tag_count + 1], with the background first.
        """
        maps = tf.pad(self.blocks(maps), [[0, 0], [1, 1], [1, 1], [0, 0]])
        maps = tf.nn.avg_pool2d(tf.cast(maps, self.fc6.compute_dtype), 3, stride, "VALID")
        maps = apply_dropout(tf.nn.relu(self.fc6(maps, stride=stride)), seed, layer_index=6)
        maps = apply_dropout(tf.nn.relu(self.fc7(maps)), seed, layer_index=7)
        return self.fc8(maps)
