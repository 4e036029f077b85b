"""Tiny checkpoints with random weights, in the layouts of the real ones."""

import json

import numpy as np
import safetensors.numpy

from tests.support.files import write_file

_DINOV2_FEATURE_DIM = 32
_TIMM_CONVOLUTION_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


def write_tiny_dinov2(directory, register_count=2, stddev=0.02):
    """Writes a two-block DINOv2, whose features separate colors, and returns `directory`."""
    rng = np.random.default_rng(0)
    weights = {}
    for name, shape in _make_dinov2_shapes(register_count).items():
        is_scale = len(shape) == 1 and "bias" not in name
        weights[name] = rng.normal(1 if is_scale else 0, stddev, shape).astype(np.float32)
    config = {
        "model_type": "dinov2_with_registers" if register_count else "dinov2",
        "hidden_size": _DINOV2_FEATURE_DIM,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "mlp_ratio": 4,
        "patch_size": 14,
        "image_size": 70,
        "layer_norm_eps": 1e-6,
        "num_register_tokens": register_count,
    }
    write_file(directory / "config.json", json.dumps(config))
    write_file(directory / "model.safetensors", safetensors.numpy.save(weights, {"format": "pt"}))
    return directory


def write_tiny_vgg16(directory, conv_channels=8, fc_channels=256):
    """Writes a narrow VGG16, whose convolutions are near the identity, and returns `directory`."""
    layers = {f"features.{index}": (conv_channels, 3) for index in _TIMM_CONVOLUTION_INDICES}
    layers["pre_logits.fc1"] = (fc_channels, 7)
    layers["pre_logits.fc2"] = (fc_channels, 1)
    layers["head.fc"] = (5, 1)

    rng = np.random.default_rng(0)
    weights = {}
    input_dim = 3
    for name, (output_dim, kernel_size) in layers.items():
        stddev = (2 / input_dim) ** 0.5 / kernel_size
        kernel = rng.normal(0, stddev, (output_dim, input_dim, kernel_size, kernel_size))
        if input_dim == output_dim == conv_channels:
            kernel = 0.05 * kernel + np.eye(conv_channels)[..., None, None] * np.pad([[1]], 1)
        weights[f"{name}.weight"] = kernel.astype(np.float32)
        weights[f"{name}.bias"] = rng.normal(0, 0.01, output_dim).astype(np.float32)
        input_dim = output_dim
    config = {"pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}
    write_file(directory / "config.json", json.dumps(config))
    write_file(directory / "model.safetensors", safetensors.numpy.save(weights))
    return directory


def _make_dinov2_shapes(register_count):
    """Returns each weight's shape. Their order determines the random values."""
    dim = _DINOV2_FEATURE_DIM
    shapes = {
        "embeddings.cls_token": (1, 1, dim),
        "embeddings.mask_token": (1, dim),
        "embeddings.position_embeddings": (1, 1 + 5 * 5, dim),
        "embeddings.patch_embeddings.projection.weight": (dim, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (dim,),
    }
    if register_count:
        shapes["embeddings.register_tokens"] = (1, register_count, dim)
    layers = {"layernorm": (dim,)}
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = (dim, dim)
        layers[f"{block}.mlp.fc1"] = (4 * dim, dim)
        layers[f"{block}.mlp.fc2"] = (dim, 4 * dim)
        for index in (1, 2):
            layers[f"{block}.norm{index}"] = (dim,)
            shapes[f"{block}.layer_scale{index}.lambda1"] = (dim,)
    for name, shape in layers.items():
        shapes[f"{name}.weight"] = shape
        shapes[f"{name}.bias"] = shape[:1]
    return shapes
