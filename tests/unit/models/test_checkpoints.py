import numpy as np
import pytest

from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.models.checkpoints import read_weights, restore_model, save_model
from wsseg_tf.models.vgg16 import Vgg16Classifier
from wsseg_tf.models.vgg16_weights import Vgg16Weights


@pytest.fixture
def build_classifier(tiny_vgg16_directory):
    weights = Vgg16Weights(tiny_vgg16_directory)
    return lambda tag_count, seed: Vgg16Classifier(weights, "pool4", tag_count, "float32", seed)


def test_weights_round_trip_by_layer_name(tmp_path, build_classifier):
    path = tmp_path / "model.safetensors"
    saved = build_classifier(tag_count=2, seed=0)
    restored = build_classifier(tag_count=2, seed=1)
    save_model(saved, path)
    restore_model(restored, path)
    assert {"blocks.conv5_1.kernel", "fc6.bias", "fc8.kernel"} <= read_weights(path).keys()
    for actual, expected in zip(restored.get_weights(), saved.get_weights(), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_restore_model_rejects_shape_mismatch(tmp_path, build_classifier):
    path = tmp_path / "model.safetensors"
    save_model(build_classifier(tag_count=2, seed=0), path)
    with pytest.raises(CheckpointError, match=r"'fc8\.kernel' with shape \(1, 1, 256, 3\)"):
        restore_model(build_classifier(tag_count=3, seed=0), path)
