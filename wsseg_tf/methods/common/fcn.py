"""The fully convolutional VGG16, from an image to heatmaps and saliency (Shimoda and Yanai)."""

import dataclasses

import tensorflow as tf

from wsseg_tf.config.saliency import HeatMapSettings, SaliencySettings
from wsseg_tf.methods.common.saliency import (
    ActivationRecorder,
    combine_saliency,
    compute_layer_saliency,
)
from wsseg_tf.models.vgg16 import INPUT_SIZE, STANDARD_GEOMETRY, ConvBlocks, Vgg16Classifier
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.ops.resizing import compute_scaled_size, resize_image

_POOL5_STRIDE = 32
_FC6_KERNEL_SIZE = INPUT_SIZE // _POOL5_STRIDE


@dataclasses.dataclass(frozen=True)
class FcnOutput:
    """One forward and one backward pass. In a graph, unused fields are never computed.

    Attributes:
        heatmap_logits: [tags, rows, columns].
        tag_logits: [tags], their global maximum.
        is_present: bool [tags], the classes that were backpropagated.
        activations: Each layer's output [1, rows, columns, channels], by layer name.
        layer_saliency: Equation 4, [height, width], for each of the settings' layers.
        saliency: Equation 5, [height, width].
    """

    heatmap_logits: tf.Tensor
    tag_logits: tf.Tensor
    is_present: tf.Tensor
    activations: dict[str, tf.Tensor]
    layer_saliency: dict[str, tf.Tensor]
    saliency: tf.Tensor


class Fcn(tf.Module):
    """The layers that `trunk` keeps frozen, at VGG16's own strides, below an image `classifier`."""

    def __init__(
        self, trunk: Vgg16Trunk, classifier: Vgg16Classifier, settings: HeatMapSettings
    ) -> None:
        super().__init__()
        self.frozen_blocks = ConvBlocks(
            trunk.weights,
            ("pixels", trunk.cut),
            STANDARD_GEOMETRY,
            trunk.precision,
            trainable=False,
        )
        self.frozen_fc6 = trunk.build_frozen_fc6() if trunk.classifier_cut == "fc6" else None
        self.classifier = classifier
        self.settings = settings
        self._has_frozen_blocks = trunk.cut != "pixels"

    def resize_input(self, image: tf.Tensor) -> tf.Tensor:
        """Resizes uint8 [height, width, 3] to whole cells of pool5, so that all maps align."""
        cell_count = round(self.settings.long_side / _POOL5_STRIDE)
        size = compute_scaled_size(image, cell_count) * _POOL5_STRIDE
        return tf.cast(tf.round(resize_image(image, size)), tf.uint8)

    def __call__(
        self, image: tf.Tensor, settings: SaliencySettings, multi_hot_tags: tf.Tensor | None = None
    ) -> FcnOutput:
        """Backpropagates all present classes in one pass (section IV-B-4).

        Args:
            image: RGB [height, width, 3] in 0..255, at least 32 x 32.
            settings: How to compute the saliency.
            multi_hot_tags: [tags], the present classes. If None, the classifier decides.
        """
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            is_guided = settings.backpropagation == "guided"
            recorder = ActivationRecorder(tape, settings.layers, is_guided)
            heatmap_logits = self._compute_heatmap_logits(image, recorder)
            tag_logits = tf.reduce_max(heatmap_logits, axis=[1, 2])
            if settings.start == "maximum":
                objective = tag_logits
            else:
                # The derivative of softplus is the sigmoid, so each window has its probability as
                # its weight.
                objective = tf.reduce_sum(tf.nn.softplus(heatmap_logits), [1, 2])
        if multi_hot_tags is None:
            is_present = tf.sigmoid(tag_logits) > settings.least_presence
        else:
            is_present = multi_hot_tags > 0

        watched: dict[str, tf.Tensor] = {name: recorder.outputs[name] for name in settings.layers}
        gradients = tape.gradient(objective, watched, tf.cast(is_present, tf.float32))
        upsample_first = settings.first == "enlarge"
        layer_saliency = {
            name: compute_layer_saliency(gradient, tf.shape(image)[:2], upsample_first)
            for name, gradient in gradients.items()
        }
        saliency = combine_saliency(list(layer_saliency.values()), settings.alpha)
        return FcnOutput(
            heatmap_logits, tag_logits, is_present, recorder.outputs, layer_saliency, saliency
        )

    def _compute_heatmap_logits(self, image: tf.Tensor, recorder: ActivationRecorder) -> tf.Tensor:
        maps = recorder.record_output("pixels", tf.cast(image, tf.float32)[None])
        if self._has_frozen_blocks:
            maps = self.frozen_blocks(maps, activation=recorder)
        pool5 = recorder.record_output("pool5", self.classifier.blocks(maps, activation=recorder))

        padding = tf.maximum(_FC6_KERNEL_SIZE - tf.shape(pool5)[1:3], 2 * self.settings.margin)
        paddings = tf.stack([padding // 2, padding - padding // 2], axis=1)
        maps = tf.pad(pool5, tf.pad(paddings, [[1, 1], [0, 0]]))
        maps = tf.ensure_shape(maps, [1, None, None, pool5.shape[-1]])
        if self.frozen_fc6 is not None:
            maps = recorder("fc6", self.frozen_fc6(maps))
        logits = self.classifier.apply_fc_layers(maps, activation=recorder)
        return tf.transpose(logits[0], [2, 0, 1])
