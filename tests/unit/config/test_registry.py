import pytest

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.config.mlp_feedback import MlpFeedbackRecipe
from wsseg_tf.config.saliency import FcnGbpRecipe, ZoomOutRecipe
from wsseg_tf.config.vgg16 import DeepLabFeedbackRecipe
from wsseg_tf.core.errors import RecipeError


@pytest.mark.parametrize(
    ("name", "expected_class"),
    [
        ("default", MlpFeedbackRecipe),
        ("feedback_cpu", DeepLabFeedbackRecipe),
        ("fcn_gbp_cpu", FcnGbpRecipe),
        ("zoom_out_cpu", ZoomOutRecipe),
    ],
)
def test_method_and_architecture_select_class(name, expected_class):
    assert type(load_recipe(name)) is expected_class


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("default", {"method": "fedback"}, "Did you mean 'feedback'"),
        ("default", {"feedback.architecture": "mpl"}, "Did you mean 'mlp'"),
        ("default", {"trunk.network": "resnet50"}, "Choose from: dinov2, vgg16"),
        ("default", {"trunk.network": "vgg16"}, "architecture mlp runs only on dinov2"),
        ("default", {"feedback.architecture": "deeplab"}, "deeplab runs only on vgg16"),
        ("default", {"method": "zoom_out"}, "cannot be 'dinov2'.*only on vgg16.*zoom_out_cpu"),
        (
            "default",
            {"feedback.proposals.source": "mcg"},
            "not a setting of the method feedback with the architecture mlp",
        ),
        ("fcn_gbp_cpu", {"feedback.rounds": 1}, "not a setting of the method fcn_gbp"),
        ("fcn_gbp_cpu", {"feedback.architecture": "mlp"}, "not a setting of the method fcn_gbp"),
    ],
)
def test_unsupported_combination_raises(name, overrides, message):
    with pytest.raises(RecipeError, match=message):
        load_recipe(name, overrides)
