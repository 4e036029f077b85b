"""VGG16 (Simonyan and Zisserman) in Keras, from any cut layer upwards.

The cut layer is the last frozen one. Feature maps are [batch, rows, columns, channels].
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.models.vgg16_weights import BLOCKS, Vgg16Weights


class BlockGeometry(NamedTuple):
    """The dilation of one block's convolutions, and the window and stride of its max pooling."""

    dilation: int
    pool_size: int
    pool_stride: int


CUT_LAYERS = ("pixels", "pool1", "pool2", "pool3", "pool4", "pool5", "fc6")
INPUT_SIZE = 224
STANDARD_GEOMETRY = (BlockGeometry(dilation=1, pool_size=2, pool_stride=2),) * 5

# Takes a layer's name and output. The saliency methods pass one that records activations.
Activation = Callable[[str, tf.Tensor], tf.Tensor]

_DROPOUT_RATE = 0.5
# With a bias of 0, an empty region would score 0.5 for every tag for thousands of steps.
_INITIAL_TAG_BIAS = -4.0


def apply_relu(layer_name: str, maps: tf.Tensor) -> tf.Tensor:
    """The default `Activation`, which is the same for every `layer_name`."""
    return tf.nn.relu(maps)


class Convolution(keras.layers.Layer):
    """A convolution with given initial weights."""

    def __init__(
        self,
        name: str,
        weights: tuple[np.ndarray, np.ndarray],
        precision: str,
        *,
        dilation: int = 1,
        padded: bool = True,
        trainable: bool = True,
    ) -> None:
        """Builds the layer.

        Args:
            name: The name under which its weights are stored.
            weights: The square kernel [size, size, inputs, outputs] and the bias [outputs].
            precision: The dtype to compute in. Trainable weights are float32 regardless.
            dilation: The dilation rate of a padded convolution.
            padded: True gives "same" padding. False gives none, as in a fully connected layer.
            trainable: Whether the weights are trained.
        """
        is_mixed = trainable and precision != "float32"
        super().__init__(name=name, dtype=f"mixed_{precision}" if is_mixed else precision)
        self.dilation = dilation
        self.padded = padded
        kernel, bias = weights
        self.kernel = self._add_initialized_weight("kernel", kernel, trainable)
        self.bias = self._add_initialized_weight("bias", bias, trainable)
        self.built = True

    def call(self, maps: tf.Tensor, stride: int = 1) -> tf.Tensor:
        """Applies the convolution.

        Args:
            maps: [batch, rows, columns, inputs].
            stride: The factor by which `maps` is already subsampled. It must divide the dilation.

        Returns:
            [batch, rows, columns, outputs]. Without padding, each side shrinks by `size - 1`.
        """
        kernel = tf.convert_to_tensor(self.kernel)
        height, width, input_dim, output_dim = kernel.shape
        if not self.padded and maps.shape[1:3] == (height, width):
            maps = tf.reshape(maps, [-1, 1, 1, height * width * input_dim])
        elif not self.padded and height > 1:
            maps = _extract_windows(maps, height, 1)
        # On many CPUs, TensorFlow's dilated convolution has no gradient.
        elif stride > 1 or (self.dilation > 1 and self.trainable):
            padding = [height // 2 * self.dilation // stride] * 2
            padded = tf.pad(maps, [[0, 0], padding, padding, [0, 0]])
            maps = _extract_windows(padded, height, self.dilation // stride)
        elif height > 1:
            dilations = [1, self.dilation, self.dilation, 1]
            convolved = tf.raw_ops.Conv2D(
                input=maps, filter=kernel, strides=[1] * 4, padding="SAME", dilations=dilations
            )
            return tf.nn.bias_add(convolved, self.bias)
        # With few positions and a large kernel, a matmul is several times faster than Conv2D.
        outputs = tf.reshape(maps, [-1, maps.shape[-1]]) @ tf.reshape(kernel, [-1, output_dim])
        rows, columns = tf.unstack(tf.shape(maps)[1:3])
        return tf.reshape(tf.nn.bias_add(outputs, self.bias), [-1, rows, columns, output_dim])

    def _add_initialized_weight(
        self, name: str, value: np.ndarray, trainable: bool
    ) -> keras.Variable:
        return self.add_weight(
            shape=value.shape,
            initializer=lambda shape, dtype: tf.cast(value, dtype),
            trainable=trainable,
            name=name,
        )


class ConvBlocks(keras.Model):
    """The convolutional blocks between two cut layers, each followed by max pooling.

    Attributes:
        pools: The (size, stride) of each block's pooling. It is empty if the cut layers are equal.
    """

    def __init__(
        self,
        weights: Vgg16Weights,
        cuts: tuple[str, str],
        geometry: Sequence[BlockGeometry],
        precision: str,
        trainable: bool = True,
    ) -> None:
        """Builds the blocks.

        Args:
            weights: The ImageNet weights.
            cuts: The entries of `CUT_LAYERS` that give the input and the output. The input at
                "pixels" is RGB in 0..255, and is normalized here.
            geometry: One entry for each of VGG16's five blocks.
            precision: The dtype to compute in.
            trainable: Whether the weights are trained.
        """
        super().__init__(name="blocks", autocast=False)
        input_cut, output_cut = cuts
        selected = slice(CUT_LAYERS.index(input_cut), CUT_LAYERS.index(output_cut))
        self.pools = [(block.pool_size, block.pool_stride) for block in geometry[selected]]
        self.blocks = [
            _build_block(weights, layer_names, block.dilation, precision, trainable)
            for layer_names, block in zip(BLOCKS[selected], geometry[selected], strict=True)
        ]
        self.normalization = (weights.mean, weights.std) if input_cut == "pixels" else None
        self.built = True

    def call(self, maps: tf.Tensor, activation: Activation = apply_relu) -> tf.Tensor:
        """Maps [batch, rows, columns, channels] to the output cut, with `activation` per layer."""
        if self.normalization is not None:
            mean, std = self.normalization
            maps = (tf.cast(maps, tf.float32) - mean) / std
        for convolutions, (pool_size, pool_stride) in zip(self.blocks, self.pools, strict=True):
            for convolution in convolutions:
                maps = activation(convolution.name, convolution(maps))
            padding = [(pool_size - 1) // 2] * 2
            maps = tf.nn.max_pool2d(
                maps, pool_size, pool_stride, [[0, 0], padding, padding, [0, 0]]
            )
        return maps


class Vgg16Classifier(keras.Model):
    """Fully convolutional VGG16 above a cut layer, with a new output layer of one logit per tag.

    A 224-pixel input gives one position, so this is also the proposal classifier.
    """

    def __init__(
        self, weights: Vgg16Weights, cut: str, tag_count: int, precision: str, seed: int
    ) -> None:
        """Builds the network.

        Args:
            weights: The ImageNet weights.
            cut: The entry of `CUT_LAYERS` whose output is this network's input.
            tag_count: The number of logits.
            precision: The dtype to compute in.
            seed: Seeds the initial weights of the output layer.
        """
        super().__init__(name="classifier", autocast=False)
        self.blocks = ConvBlocks(weights, (cut, "pool5"), STANDARD_GEOMETRY, precision)
        fc_names = ["fc7"] if cut == "fc6" else ["fc6", "fc7"]
        self.fc_layers = [
            Convolution(name, weights.read_layer(name), precision, padded=False)
            for name in fc_names
        ]
        fc7_dim = weights.count_channels("fc7")
        self.fc8 = build_output_layer(fc7_dim, tag_count, seed, _INITIAL_TAG_BIAS)
        self.built = True

    def call(self, maps: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Computes a heatmap for each tag.

        Args:
            maps: [batch, height, width, channels], the output of the cut layer.
            seed: int [2], the dropout seed. None disables dropout.

        Returns:
            Logits, float32 [batch, rows, columns, tags].
        """
        return self.apply_fc_layers(self.blocks(maps), seed)

    def apply_fc_layers(
        self, maps: tf.Tensor, seed: tf.Tensor | None = None, activation: Activation = apply_relu
    ) -> tf.Tensor:
        """Runs the layers above the convolutional blocks.

        Args:
            maps: [batch, height, width, channels], the output of pool5, or of fc6 at that cut.
            seed: int [2], the dropout seed. None disables dropout.
            activation: Follows fc6 and fc7.

        Returns:
            Logits, float32 [batch, rows, columns, tags].
        """
        for layer in self.fc_layers:
            if layer.name == "fc7":
                maps = apply_dropout(maps, seed, layer_index=6, per_channel=True)
            maps = activation(layer.name, layer(maps))
        return self.fc8(apply_dropout(maps, seed, layer_index=7, per_channel=True))

    def compute_tag_logits(self, maps: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the global max pooling of `call(maps, seed)`, float32 [batch, tags]."""
        return tf.reduce_max(self(maps, seed=seed), axis=[1, 2])


def build_output_layer(input_dim: int, output_dim: int, seed: int, bias: float = 0) -> Convolution:
    """Builds fc8, a 1 x 1 convolution that computes in float32.

    Args:
        input_dim: The number of input channels.
        output_dim: The number of logits.
        seed: Seeds the kernel, which is normal with a standard deviation of 0.01.
        bias: The initial bias of every logit.

    Returns:
        The trainable layer.
    """
    kernel = np.random.default_rng(seed).normal(0, 0.01, (1, 1, input_dim, output_dim))
    return Convolution("fc8", (kernel, np.full(output_dim, bias, np.float32)), "float32")


def apply_dropout(
    maps: tf.Tensor, seed: tf.Tensor | None, layer_index: int, per_channel: bool = False
) -> tf.Tensor:
    """Applies stateless dropout. Keras's `Dropout` would draw the same mask on every replica.

    Args:
        maps: [batch, rows, columns, channels].
        seed: int [2]. None disables dropout.
        layer_index: Is added to `seed`, so that each layer draws its own mask.
        per_channel: Drop whole channels. Use it before global max pooling, which would otherwise
            select the position with the most favorable noise.

    Returns:
        A tensor like `maps`.
    """
    if seed is None:
        return maps
    shape = [tf.shape(maps)[0], 1, 1, maps.shape[-1]] if per_channel else tf.shape(maps)
    keep_mask = tf.random.stateless_uniform(shape, seed + layer_index) >= _DROPOUT_RATE
    return maps * tf.cast(keep_mask, maps.dtype) / (1 - _DROPOUT_RATE)


def _build_block(
    weights: Vgg16Weights,
    layer_names: Sequence[str],
    dilation: int,
    precision: str,
    trainable: bool,
) -> list[Convolution]:
    return [
        Convolution(
            name, weights.read_layer(name), precision, dilation=dilation, trainable=trainable
        )
        for name in layer_names
    ]


def _extract_windows(maps: tf.Tensor, kernel_size: int, dilation: int) -> tf.Tensor:
    """im2col without padding: concatenates each dilated window's values along the channels."""
    offsets = range(0, kernel_size * dilation, dilation)
    rows, columns = tf.unstack(tf.shape(maps)[1:3] - offsets[-1])
    row_windows = tf.concat([maps[:, :, x : x + columns] for x in offsets], 3)
    return tf.concat([row_windows[:, y : y + rows] for y in offsets], 3)
