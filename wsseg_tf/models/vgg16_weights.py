"""VGG16's ImageNet weights: timm's checkpoint, or Keras's conversion of the Caffe model."""

import itertools
import json
from pathlib import Path

import keras
import numpy as np
import safetensors
import safetensors.numpy

from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.core.files import replace_atomically, write_atomically
from wsseg_tf.models.checkpoints import CONFIG_FILE, WEIGHTS_FILE, read_config

BLOCKS = (
    ("conv1_1", "conv1_2"),
    ("conv2_1", "conv2_2"),
    ("conv3_1", "conv3_2", "conv3_3"),
    ("conv4_1", "conv4_2", "conv4_3"),
    ("conv5_1", "conv5_2", "conv5_3"),
)

_TIMM_CONVOLUTION_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
_TIMM_NAMES = {
    name: f"features.{index}"
    for name, index in zip(itertools.chain(*BLOCKS), _TIMM_CONVOLUTION_INDICES, strict=True)
} | {"fc6": "pre_logits.fc1", "fc7": "pre_logits.fc2", "fc8": "head.fc"}
_CAFFE_MEAN_RGB = (123.68, 116.779, 103.939)


class Vgg16Weights:
    """A checkpoint in timm's layout. It is large, so each layer is read on demand.

    Attributes:
        mean: float32 [3]. The network's input is `(image - mean) / std`, for RGB in 0..255.
        std: float32 [3].
    """

    def __init__(self, directory: Path) -> None:
        """Opens the checkpoint in `directory`.

        Raises:
            CheckpointError: If it is corrupt, or is not of VGG16.
        """
        try:
            config = read_config(directory)["pretrained_cfg"]
            self.mean = 255 * np.float32(config["mean"])
            self.std = 255 * np.float32(config["std"])
            self._file = safetensors.safe_open(directory / WEIGHTS_FILE, "numpy")
            self._kernel_shapes = {
                name: self._file.get_slice(f"{timm_name}.weight").get_shape()
                for name, timm_name in _TIMM_NAMES.items()
            }
        except (ValueError, TypeError, KeyError, safetensors.SafetensorError) as error:
            raise CheckpointError(f"{directory} is not a VGG16 checkpoint ({error}).") from error

    def count_channels(self, name: str) -> int:
        """Returns the number of output channels of the layer `name`, such as "conv5_3" or "fc7"."""
        return int(self._kernel_shapes[name][0])

    def read_layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Reads the weights of one layer.

        Args:
            name: A name in `BLOCKS`, or "fc6", "fc7" or "fc8".

        Returns:
            The kernel, float32 [height, width, inputs, outputs], and the bias, float32 [outputs].
        """
        kernel = self._read_array(f"{_TIMM_NAMES[name]}.weight")
        bias = self._read_array(f"{_TIMM_NAMES[name]}.bias")
        # timm stores fc8 as a matrix, without the two spatial axes.
        kernel = np.expand_dims(kernel, tuple(range(kernel.ndim, 4)))
        return kernel.transpose(2, 3, 1, 0), bias

    def _read_array(self, name: str) -> np.ndarray:
        array: np.ndarray = self._file.get_tensor(name)
        return array.astype(np.float32, copy=False)


def convert_keras_weights(keras_file: Path, directory: Path) -> None:
    """Converts Keras's VGG16 weights to a checkpoint in timm's layout, with Caffe's preprocessing.

    Args:
        keras_file: Weights that `keras.applications.VGG16` loads, including its top layers.
        directory: The output directory, which is created.

    Raises:
        CheckpointError: If Keras cannot load the file.
    """
    try:
        model = keras.applications.VGG16(weights=str(keras_file))
    except (ValueError, OSError) as error:
        raise CheckpointError(
            f"{keras_file} does not hold Keras's VGG16 with its top layers ({error})."
        ) from error
    weights = {}
    layers = [layer for layer in model.layers if layer.weights]
    for (name, timm_name), layer in zip(_TIMM_NAMES.items(), layers, strict=True):
        kernel, bias = layer.get_weights()
        if name == "conv1_1":
            kernel = kernel[:, :, ::-1]  # Caffe's channels are BGR.
        elif kernel.ndim == 2:
            kernel_size = 7 if name == "fc6" else 1
            kernel = kernel.reshape(kernel_size, kernel_size, -1, len(bias))
        weights[f"{timm_name}.weight"] = np.ascontiguousarray(kernel.transpose(3, 2, 0, 1))
        weights[f"{timm_name}.bias"] = bias
    config = {"mean": [mean / 255 for mean in _CAFFE_MEAN_RGB], "std": [1 / 255] * 3}
    write_atomically(directory / CONFIG_FILE, json.dumps({"pretrained_cfg": config}))
    with replace_atomically(directory / WEIGHTS_FILE) as partial_path:
        safetensors.numpy.save_file(weights, partial_path)
