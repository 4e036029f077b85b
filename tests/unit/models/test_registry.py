import pytest

from tests.support.checkpoints import write_tiny_dinov2
from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.models.registry import build_trunk
from wsseg_tf.models.trunk import ConvFeatures, PatchFeatures


@pytest.mark.parametrize(
    ("recipe", "features_type"), [("default", PatchFeatures), ("feedback_paper", ConvFeatures)]
)
def test_build_trunk_selects_network(tmp_path, tiny_vgg16_directory, recipe, features_type):
    checkpoints = {"dinov2": write_tiny_dinov2(tmp_path), "vgg16": tiny_vgg16_directory}
    settings = load_recipe(recipe).trunk.model_copy(update={"long_side": 56})
    trunk = build_trunk(settings, checkpoints[settings.network])
    features = trunk.encode(make_noise_image(0))
    assert type(features) is type(trunk.feature_spec) is features_type
    for spec, tensor in zip(trunk.feature_spec, features, strict=True):
        assert spec.is_compatible_with(tensor)
