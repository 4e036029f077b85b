"""VGG16's frozen fc6 on crops of the feature maps. It has three quarters of the weights."""

import itertools
import threading
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.config.vgg16 import Vgg16ClassifierSettings
from wsseg_tf.execution.feature_extraction import FeatureStage
from wsseg_tf.models.trunk import ConvFeatures
from wsseg_tf.models.vgg16 import INPUT_SIZE, Convolution
from wsseg_tf.models.vgg16_trunk import BOXES_SPEC, Vgg16Trunk
from wsseg_tf.ops.tracing import trace

_SCALE_COUNT = 3
_POSITIONS_PER_AXIS = 4


class Fc6Features(NamedTuple):
    """The `activations` of fc6 for some crops of one image, float16 [crops, channels]."""

    activations: np.ndarray


class FrozenFc6:
    """The layer, which is read from the checkpoint only when a stage needs it.

    Attributes:
        bytes_per_crop: The size of one row of `Fc6Features`.
    """

    def __init__(self, trunk: Vgg16Trunk) -> None:
        self._trunk = trunk
        self._layer: Convolution | None = None
        self._load_lock = threading.Lock()
        self.bytes_per_crop = 2 * trunk.weights.count_channels("fc6")

    def load_layer(self) -> Convolution:
        """Returns the layer. Call it before tracing `compute_activations`, to create variables."""
        with self._load_lock:
            if self._layer is None:
                self._layer = self._trunk.build_frozen_fc6()
            return self._layer

    def compute_activations(self, crops: tf.Tensor) -> tf.Tensor:
        """Maps pool5 crops [crops, 7, 7, channels] to float16 [crops, fc6 channels]."""
        activations = tf.nn.relu(self.load_layer()(crops))[:, 0, 0]
        return tf.cast(tf.cast(activations, tf.float32), tf.float16)

    def create_window_stage(self, settings: Vgg16ClassifierSettings) -> FeatureStage[Fc6Features]:
        """Returns the stage from `ConvFeatures` to fc6 on a grid of windows at three scales.

        They are a sample of the positions that fc6 has as a convolution.
        """
        trunk = self._trunk
        scales = np.geomspace(settings.smallest_scale, settings.largest_scale, _SCALE_COUNT)
        positions = list(itertools.product(np.linspace(0, 1, _POSITIONS_PER_AXIS), repeat=2))

        @trace(input_signature=[trunk.feature_spec.maps, BOXES_SPEC])
        def encode_boxes(maps: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
            return self.compute_activations(trunk.crop_boxes(maps, boxes))

        def encode_windows(features: ConvFeatures) -> Fc6Features:
            self.load_layer()
            image_size = np.array(features.maps.shape[:2]) * trunk.stride
            window_sizes = np.minimum(INPUT_SIZE / scales[:, None, None] / image_size, 1)
            offsets = (1 - window_sizes) * positions
            boxes = np.concatenate([offsets, offsets + window_sizes], axis=-1).reshape(-1, 4)
            return Fc6Features(encode_boxes(features.maps, boxes.astype(np.float32)).numpy())

        return FeatureStage(
            id="window features",
            label="Extracting window features",
            record_type=Fc6Features,
            function=encode_windows,
            settings=scales.tolist(),
            bytes_per_image=len(scales) * len(positions) * self.bytes_per_crop,
            schema_version=1,
        )
