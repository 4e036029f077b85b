import numpy as np
import pytest
import tensorflow as tf

from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.methods.common.fcn import Fcn
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk

RECIPE = load_recipe("fcn_gbp_paper")
IMAGE = make_noise_image(0, 224, 288)


@pytest.fixture
def fcn(tiny_vgg16_directory):
    trunk = Vgg16Trunk(tiny_vgg16_directory, RECIPE.trunk.model_copy(update={"cut": "pixels"}))
    return Fcn(trunk, trunk.build_classifier(3, seed=0), RECIPE.heat_maps)


def test_guided_backpropagation_does_not_change_training_gradients(fcn):
    def compute_gradients():
        with tf.GradientTape() as tape:
            loss = -fcn.classifier.compute_tag_logits(IMAGE[None])
        return tape.gradient(loss, fcn.classifier.trainable_variables)

    expected_gradients = compute_gradients()
    fcn(IMAGE, RECIPE.saliency, multi_hot_tags=tf.ones(3))
    for actual, expected in zip(compute_gradients(), expected_gradients, strict=True):
        np.testing.assert_array_equal(actual, expected)
    # A bias's gradient is a sum of terms that guidance would have clipped at 0.
    assert all(np.min(bias_gradient) < 0 for bias_gradient in expected_gradients[1::2])


def test_only_classes_predicted_as_present_are_backpropagated(fcn):
    assert not fcn(IMAGE, RECIPE.saliency).saliency.numpy().any()
    fcn.classifier.fc8.bias.assign([-9, 9, -9])
    untagged = fcn(IMAGE, RECIPE.saliency)
    tagged = fcn(IMAGE, RECIPE.saliency, multi_hot_tags=tf.constant([0.0, 1, 0]))
    assert untagged.is_present.numpy().tolist() == [False, True, False]
    assert untagged.saliency.numpy().any()
    np.testing.assert_array_equal(untagged.saliency, tagged.saliency)


@pytest.mark.parametrize(
    ("size", "margin", "expected"),
    [
        ((224, 224), 0, (1, 1)),
        ((384, 512), 0, (6, 10)),
        ((384, 512), 3, (12, 16)),
        ((32, 288), 0, (1, 3)),
    ],
)
def test_heatmap_size_follows_image_size_and_margin(fcn, size, margin, expected):
    fcn.settings = fcn.settings.model_copy(update={"margin": margin})
    output = fcn(make_noise_image(0, *size), RECIPE.saliency)
    assert output.heatmap_logits.shape == (3, *expected)
