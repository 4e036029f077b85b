import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests.support.checkpoints import write_tiny_dinov2
from tests.support.files import write_file
from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.core.fingerprints import compute_file_digest, compute_fingerprint
from wsseg_tf.models import dinov2_trunk
from wsseg_tf.models.dinov2_trunk import DinoV2Trunk
from wsseg_tf.models.pretrained import locate_checkpoint
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.ops.tracing import trace


def make_settings(**overrides):
    return load_recipe(overrides={"trunk": {"precision": "float32", **overrides}}).trunk


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("first"))


@pytest.fixture(scope="module")
def other_checkpoint(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("other"), stddev=0.1)


@pytest.fixture
def load_trunk(tmp_path):
    def load_networks(first, long_side, second="", second_long_side=14):
        second_table = {"folder": str(second), "long_side": second_long_side}
        settings = make_settings(folder=str(first), long_side=long_side, second=second_table)
        return DinoV2Trunk(locate_checkpoint(settings, tmp_path / "weights"), settings)

    return load_networks


def test_training_scale_applies_only_to_encode(checkpoint):
    trunk = DinoV2Trunk(checkpoint, make_settings(long_side=112, training_scale=0.5))
    image = make_noise_image(0, 30, 40)
    features = trunk.encode(image)
    assert features.attention.shape == (3, 4)
    assert trunk.max_grid_size == 4
    assert trunk.bytes_per_image == features.patch_tokens.numpy().nbytes + 3 * 4 * 4
    assert trunk.encode_for_prediction(image).attention.shape == (6, 8)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_traced_features_match_feature_spec(checkpoint, precision):
    trunk = DinoV2Trunk(checkpoint, make_settings(precision=precision))
    features = trace(trunk.encode).get_concrete_function(IMAGE_SPEC).structured_outputs
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in features]
    assert specs == list(trunk.feature_spec)


def test_each_network_runs_at_its_own_resolution(tmp_path, checkpoint, load_trunk):
    second_checkpoint = write_tiny_dinov2(tmp_path / "second", register_count=0, stddev=0.1)
    image = make_noise_image(0, 30, 60)
    first = load_trunk(checkpoint, 56).encode_for_prediction(image)
    second = load_trunk(second_checkpoint, 28).encode_for_prediction(image)
    both = load_trunk(checkpoint, 56, second_checkpoint, 28).encode_for_prediction(image)

    upsampling = np.array([[1, 0], [0.75, 0.25], [0.25, 0.75], [0, 1]])  # Two columns to four.
    np.testing.assert_array_equal(both.patch_tokens[..., :32], first.patch_tokens)
    second_tokens = upsampling @ second.patch_tokens[0].numpy()
    for row in both.patch_tokens.numpy():
        np.testing.assert_allclose(row[:, 32:], second_tokens, atol=4e-3)
    attention = (first.attention.numpy() + upsampling @ second.attention[0].numpy()) / 2
    np.testing.assert_allclose(both.attention, attention, atol=1e-5)
    np.testing.assert_array_equal(both.cls_token, np.hstack([first.cls_token, second.cls_token]))


def test_fingerprint_depends_on_weights_and_settings_but_not_path(
    tmp_path, checkpoint, other_checkpoint, load_trunk
):
    fingerprint = load_trunk(checkpoint, 448).fingerprint
    assert fingerprint == load_trunk(write_tiny_dinov2(tmp_path / "copy"), 448).fingerprint
    assert fingerprint != load_trunk(other_checkpoint, 448).fingerprint
    assert fingerprint != load_trunk(checkpoint, 224).fingerprint


def test_fingerprint_depends_on_second_network(checkpoint, other_checkpoint, load_trunk):
    seconds = [("", 56), (checkpoint, 56), (other_checkpoint, 56), (other_checkpoint, 112)]
    assert len({load_trunk(checkpoint, 56, *second).fingerprint for second in seconds}) == 4


def test_fingerprint_inputs_are_those_of_stored_runs(checkpoint):
    config = json.loads((checkpoint / "config.json").read_text())
    del config["model_type"]
    digest = compute_file_digest(checkpoint / "model.safetensors")
    trunk = DinoV2Trunk(checkpoint, make_settings(long_side=112, training_scale=0.5))
    assert trunk.fingerprint == compute_fingerprint(config, digest, 4, "float32")


def test_prediction_fingerprint_equals_fingerprint_at_equal_resolution(checkpoint):
    scaled = DinoV2Trunk(checkpoint, make_settings(long_side=112, training_scale=0.5))
    unscaled = DinoV2Trunk(checkpoint, make_settings(long_side=112, training_scale=1))
    assert scaled.prediction_fingerprint != scaled.fingerprint
    assert scaled.prediction_fingerprint == unscaled.fingerprint == unscaled.prediction_fingerprint


def test_checkpoint_is_hashed_lazily_and_once(checkpoint, monkeypatch):
    hashed_paths = []

    def record_digest(path):
        hashed_paths.append(path)
        return compute_file_digest(path)

    monkeypatch.setattr(dinov2_trunk, "compute_file_digest", record_digest)
    trunk = DinoV2Trunk(checkpoint, make_settings())
    assert hashed_paths == []
    assert trunk.fingerprint != trunk.prediction_fingerprint
    assert hashed_paths == [checkpoint / "model.safetensors"]


def test_encode_works_after_checkpoint_is_deleted(tmp_path):
    trunk = DinoV2Trunk(write_tiny_dinov2(tmp_path / "checkpoint"), make_settings(long_side=28))
    shutil.rmtree(tmp_path / "checkpoint")
    assert trunk.encode(make_noise_image(0)).cls_token.shape == (32,)


@pytest.mark.parametrize(
    ("file_name", "message"), [("config.json", "not a DINOv2"), ("model.safetensors", " corrupt")]
)
def test_corrupt_checkpoint_is_rejected(tmp_path, file_name, message):
    write_file(write_tiny_dinov2(tmp_path) / file_name, "{}")
    with pytest.raises(CheckpointError, match=message):
        DinoV2Trunk(tmp_path, make_settings())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"num_attention_heads": 5}, "num_attention_heads=5 does not divide hidden_size=32."),
        ({"num_attention_heads": 0}, "num_attention_heads=0 is less than 1."),
        ({"num_hidden_layers": 0}, "num_hidden_layers=0 is less than 1."),
        ({"patch_size": 0}, "patch_size=0 is not in 1..64."),
        ({"patch_size": 65}, "patch_size=65 is not in 1..64."),
    ],
)
def test_invalid_config_error_names_value(tmp_path, overrides, message):
    path = write_tiny_dinov2(tmp_path) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | overrides))
    with pytest.raises(CheckpointError) as error:
        DinoV2Trunk(tmp_path, make_settings())
    assert str(error.value) == f"{tmp_path} is not a DINOv2 checkpoint. Invalid config: {message}"
