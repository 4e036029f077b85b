"""Guided backpropagation against an independent implementation in PyTorch."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.methods.common.fcn import Fcn
from wsseg_tf.models.vgg16_trunk import Vgg16Trunk
from wsseg_tf.models.vgg16_weights import BLOCKS

RECIPE = load_recipe("fcn_gbp_paper")
IMAGE = make_noise_image(0, 224, 288)


def compute_reference_saliency(weights, fc8_weights, start):
    """Returns the heatmaps' logits of `IMAGE`, and the saliency of the first and third tag."""
    torch = pytest.importorskip("torch")
    activations = {}

    def convolve_maps(maps, kernel, bias, padding=0):
        kernel = torch.tensor(kernel).permute(3, 2, 0, 1)
        return torch.conv2d(maps, kernel, torch.tensor(bias), padding=padding)

    def apply_layer(name, maps, padding=0):
        maps = convolve_maps(maps, *weights.read_layer(name), padding)
        maps.register_hook(torch.relu)  # Only positive gradients are backpropagated.
        activations[name] = maps.relu()
        return activations[name]

    maps = torch.tensor((IMAGE - weights.mean) / weights.std, requires_grad=True)
    maps = maps.permute(2, 0, 1)[None]
    for block in BLOCKS:
        for name in block:
            maps = apply_layer(name, maps, padding=1)
        maps = torch.max_pool2d(maps, 2)
    logits = convolve_maps(apply_layer("fc7", apply_layer("fc6", maps)), *fc8_weights)[0]

    if start == "maximum":
        output_gradients = logits == logits.amax((1, 2), keepdim=True)
    else:
        output_gradients = logits.sigmoid()
    layers = [activations[name] for name in ("conv3_2", "conv4_2", "conv5_2")]
    saliency = 0
    for gradient in torch.autograd.grad(logits[::2], layers, output_gradients[::2].float()):
        upsampled = torch.nn.functional.interpolate(gradient, IMAGE.shape[:2], mode="bilinear")
        layer_saliency = upsampled[0].abs().amax(dim=0)
        saliency += torch.tanh(3 * layer_saliency / layer_saliency.max()) / 3
    return logits.detach(), saliency


@pytest.mark.parametrize(
    ("cut", "start"), [("pixels", "maximum"), ("pool3", "maximum"), ("fc6", "heat_maps")]
)
def test_guided_saliency_matches_pytorch_at_any_cut(tiny_vgg16_directory, cut, start):
    trunk = Vgg16Trunk(tiny_vgg16_directory, RECIPE.trunk.model_copy(update={"cut": cut}))
    fcn = Fcn(trunk, trunk.build_classifier(3, seed=0), RECIPE.heat_maps)
    expected_logits, expected_saliency = compute_reference_saliency(
        trunk.weights, fcn.classifier.fc8.get_weights(), start
    )
    settings = RECIPE.saliency.model_copy(update={"start": start})
    output = fcn(IMAGE, settings, multi_hot_tags=tf.constant([1.0, 0, 1]))
    np.testing.assert_allclose(output.heatmap_logits, expected_logits, rtol=1e-4)
    np.testing.assert_allclose(output.saliency, expected_saliency, atol=2e-3)
