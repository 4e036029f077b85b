import numpy as np
import pytest
import tensorflow as tf

from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.fingerprints import compute_file_digest, compute_fingerprint
from wsseg_tf.models import vgg16_trunk
from wsseg_tf.models.vgg16 import Vgg16Classifier
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.ops.proposals import Proposals


def make_settings(**overrides):
    return load_recipe("feedback_paper").trunk.model_copy(update=overrides)


@pytest.mark.parametrize("cut", ["pool1", "pool3"])
def test_trunk_and_classifier_compose_to_full_network(tiny_vgg16_directory, cut):
    trunk = Vgg16Trunk(tiny_vgg16_directory, make_settings(cut=cut, long_side=224))
    image = make_noise_image(0, 224, 224)
    full_network = Vgg16Classifier(trunk.weights, "pixels", 2, "float32", seed=0)
    upper_layers = Vgg16Classifier(trunk.weights, cut, 2, "float32", seed=0)
    crops = trunk.crop_boxes(trunk.encode(image).maps, tf.constant([[0.0, 0, 1, 1]]))
    np.testing.assert_allclose(upper_layers(crops), full_network(image[None]), atol=2e-3)


@pytest.mark.parametrize(("cut", "crop_size"), [("pool5", 7), ("pixels", 224)])
def test_crop_proposals_attenuates_features_outside_mask(tiny_vgg16_directory, cut, crop_size):
    trunk = Vgg16Trunk(tiny_vgg16_directory, make_settings(cut=cut))
    members = np.array([[False, True], [True, False]])
    proposals = Proposals(np.int32([[0, 1, 1], [0, 0, 1]]), members)
    maps = np.full((20, 30, trunk.feature_dim), trunk.padding_value + 100, np.float32)
    crops = trunk.crop_proposals(
        maps, proposals, proposals.compute_boxes(), tf.constant([1]), outside_weight=0.2
    )
    corners = crops.numpy()[0, :: crop_size - 1, :: crop_size - 1, 0] - trunk.padding_value
    np.testing.assert_allclose(corners, [[100, 20], [100, 100]], atol=1e-3)


def test_fingerprint_inputs_are_those_of_stored_runs(tiny_vgg16_directory):
    settings = make_settings(cut="fc6", long_side=321, precision="float32")
    trunk = Vgg16Trunk(tiny_vgg16_directory, settings)
    file_names = ("config.json", "model.safetensors")
    digests = [compute_file_digest(tiny_vgg16_directory / name) for name in file_names]
    assert trunk.fingerprint == compute_fingerprint(digests, "pool5", 320, "float32")


def test_checkpoint_is_hashed_lazily_and_once(tiny_vgg16_directory, monkeypatch):
    hashed_names = []

    def record_digest(path):
        hashed_names.append(path.name)
        return compute_file_digest(path)

    monkeypatch.setattr(vgg16_trunk, "compute_file_digest", record_digest)
    trunk = Vgg16Trunk(tiny_vgg16_directory, make_settings())
    assert hashed_names == []
    assert trunk.fingerprint == trunk.prediction_fingerprint
    assert hashed_names == ["config.json", "model.safetensors"]
