import pytest

from tests.support.checkpoints import write_tiny_dinov2
from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.models.vgg16_weights import Vgg16Weights


def test_read_layer_returns_channels_last_kernel(tiny_vgg16_directory):
    weights = Vgg16Weights(tiny_vgg16_directory)
    kernel, bias = weights.read_layer("fc6")
    assert kernel.shape == (7, 7, 8, 256)
    assert len(bias) == weights.count_channels("fc6") == 256


def test_checkpoint_of_another_network_is_rejected(tmp_path):
    with pytest.raises(CheckpointError, match="not a VGG16 checkpoint"):
        Vgg16Weights(write_tiny_dinov2(tmp_path))
