"""Object saliency by backpropagation (Shimoda and Yanai, section III-D)."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence

import tensorflow as tf

from wsseg_tf.ops.normalization import normalize_by_max

# Upsampled all at once, a layer's gradients would take 400 MB at 500 x 375.
_CHANNELS_PER_GROUP = 32


@tf.custom_gradient
def guided_relu(maps: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """A ReLU that backpropagates only positive gradients (equation 7; Springenberg et al.)."""
    output = tf.nn.relu(maps)

    def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.ReluGrad(gradients=tf.nn.relu(upstream), features=output)

    return output, compute_gradient


@dataclasses.dataclass
class ActivationRecorder:
    """An activation function for VGG16's layers that records their outputs.

    Attributes:
        tape: Watches the outputs of `watched_layers`.
        watched_layers: The layers whose gradients are needed.
        is_guided: Use `guided_relu` in place of ReLU.
        outputs: Each output so far, by layer name.
    """

    tape: tf.GradientTape
    watched_layers: Collection[str]
    is_guided: bool
    outputs: dict[str, tf.Tensor] = dataclasses.field(default_factory=dict)

    def __call__(self, layer_name: str, maps: tf.Tensor) -> tf.Tensor:
        """Applies the ReLU to `maps`, and records the result."""
        relu = guided_relu if self.is_guided else tf.nn.relu
        return self.record_output(layer_name, relu(maps))

    def record_output(self, layer_name: str, maps: tf.Tensor) -> tf.Tensor:
        """Records `maps` as the output of a layer, and returns them."""
        if layer_name in self.watched_layers:
            self.tape.watch(maps)
        self.outputs[layer_name] = maps
        return maps


def compute_layer_saliency(
    gradients: tf.Tensor, size: tf.Tensor, upsample_first: bool
) -> tf.Tensor:
    """Equation 4: the largest absolute gradient over the channels, normalized by its maximum.

    Args:
        gradients: [1, rows, columns, channels].
        size: The image's height and width.
        upsample_first: Upsample each channel before the maximum, as in the paper. The other order
            is far cheaper.

    Returns:
        float32 [height, width], in 0..1.
    """
    gradients = tf.cast(gradients, tf.float32)

    def accumulate_max(running_max: tf.Tensor, group: tf.Tensor) -> tf.Tensor:
        return tf.maximum(running_max, _reduce_abs_max(tf.image.resize(group, size)))

    if upsample_first:
        channel_count = gradients.shape[-1]
        group_count = channel_count // math.gcd(channel_count, _CHANNELS_PER_GROUP)
        groups = tf.stack(tf.split(gradients, group_count, axis=-1))
        initial = tf.zeros([1, size[0], size[1], 1])
        saliency = tf.foldl(accumulate_max, groups, initial, parallel_iterations=1)
    else:
        saliency = tf.image.resize(_reduce_abs_max(gradients), size)
    return normalize_by_max(saliency[..., 0])[0]


def combine_saliency(layer_saliency: Sequence[tf.Tensor], alpha: float) -> tf.Tensor:
    """Equation 5: the mean of tanh(alpha * map) over the layers' maps [height, width]."""
    return tf.add_n([tf.tanh(alpha * values) for values in layer_saliency]) / len(layer_saliency)


def _reduce_abs_max(maps: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.abs(maps), axis=-1, keepdims=True)
