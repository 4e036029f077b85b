"""The two trained networks of Qi et al."""

import keras
import tensorflow as tf

from wsseg_tf.inference.networks import HeadOutput
from wsseg_tf.models import large_fov
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk


class DeepLabHead(keras.Model):
    """DeepLab-LargeFOV, which alone predicts masks, and a VGG16 localizer, which gives boxes."""

    def __init__(self, trunk: Vgg16Trunk, tag_count: int) -> None:
        super().__init__()
        self.segmentation = large_fov.LargeFov(
            trunk.weights, trunk.cut, tag_count, trunk.precision, seed=0
        )
        self.localizer = trunk.build_classifier(tag_count, seed=0)
        # The number of positions of the trunk's maps per output position, along each axis.
        self._cell_size = large_fov.STRIDE // trunk.stride
        self.built = True

    def classify(self, features: ConvFeatures, multi_hot_tags: tf.Tensor | None) -> HeadOutput:
        """See `Head.classify`."""
        return self.classify_with_stride(features, multi_hot_tags, stride=1)

    def classify_with_stride(
        self, features: ConvFeatures, multi_hot_tags: tf.Tensor | None, stride: int
    ) -> HeadOutput:
        """Like `classify`, but computes every `stride`th position and interpolates the others."""
        # LargeFOV centers an output on the first position of its cell, and resizing on the middle.
        offset = self._cell_size // 2
        logits = self.segmentation(features.maps[None, offset:, offset:], stride=stride)
        if stride > 1:
            row_count, column_count = tf.unstack(tf.shape(features.maps)[:2] // self._cell_size)
            # Unlike `tf.image.resize`, this aligns each value with the start of its cell.
            logits = tf.raw_ops.ResizeBilinear(images=logits, size=tf.shape(logits)[1:3] * stride)
            logits = logits[:, :row_count, :column_count]
        presence = tf.reduce_max(tf.nn.softmax(logits[0]), axis=[0, 1])[1:]
        if multi_hot_tags is not None:
            logits += tf.math.log(tf.concat([[1.0], multi_hot_tags], axis=0))
        return HeadOutput(tf.transpose(tf.nn.softmax(logits[0]), [2, 0, 1]), presence)
