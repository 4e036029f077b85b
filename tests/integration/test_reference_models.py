"""The networks against their reference implementations. Some tests download real weights."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.support.checkpoints import write_tiny_dinov2
from tests.support.files import write_file
from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.models.dinov2_trunk import DinoV2Trunk
from wsseg_tf.models.large_fov import LargeFov
from wsseg_tf.models.pretrained import locate_checkpoint
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.models.vgg16 import Vgg16Classifier
from wsseg_tf.models.vgg16_weights import Vgg16Weights

DINOV2_SETTINGS = load_recipe(overrides={"trunk.precision": "float32"}).trunk
VGG16_SETTINGS = load_recipe("feedback_paper").trunk


@pytest.fixture(scope="module")
def vgg16_directory(tmp_path_factory):
    """The real ImageNet checkpoint."""
    return locate_checkpoint(VGG16_SETTINGS, tmp_path_factory.mktemp("weights"))


def convert_to_torch_input(image):
    """Returns the normalized image, float32 [3, height, width]."""
    torch = pytest.importorskip("torch")
    normalized = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(normalized).float().permute(2, 0, 1)


def run_transformers_dinov2(directory, image):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    model = transformers.AutoModel.from_pretrained(directory, attn_implementation="eager").eval()
    with torch.no_grad():
        output = model(convert_to_torch_input(image)[None], output_attentions=True)
    rows = image.shape[0] // 14
    columns = image.shape[1] // 14
    tokens = output.last_hidden_state[0].numpy()
    attention = output.attentions[-1][0, :, 0, -rows * columns :].mean(0).numpy()
    return PatchFeatures(
        patch_tokens=tokens[-rows * columns :].reshape(rows, columns, -1),
        cls_token=tokens[0],
        attention=(attention / attention.mean()).reshape(rows, columns),
    )


def run_torch_vgg16(directory, image):
    """Returns the ImageNet logits, [rows, columns, 1000]."""
    torch = pytest.importorskip("torch")
    weights = pytest.importorskip("safetensors.torch").load_file(directory / "model.safetensors")
    layers = []
    input_dim = 3
    for output_dim, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers += [torch.nn.Conv2d(input_dim, output_dim, 3, padding=1), torch.nn.ReLU()]
            input_dim = output_dim
        layers.append(torch.nn.MaxPool2d(2))
    model = torch.nn.ModuleDict({"features": torch.nn.Sequential(*layers)})
    assert not model.load_state_dict(weights, strict=False).missing_keys
    maps = model.features(convert_to_torch_input(image)).detach()
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        maps = torch.conv2d(maps, weights[f"{name}.weight"], weights[f"{name}.bias"]).relu()
    return maps.permute(1, 2, 0) @ weights["head.fc.weight"].T + weights["head.fc.bias"]


def compute_imagenet_logits(directory, image):
    weights = Vgg16Weights(directory)
    model = Vgg16Classifier(weights, "pixels", 1000, "float32", seed=0)
    model.fc8.set_weights(weights.read_layer("fc8"))
    return model(image[None])[0].numpy()


def compute_cosine_similarity(first, second):
    first = np.asarray(first, np.float32)
    second = np.asarray(second, np.float32)
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.vecdot(first, second) / norms


def assert_features_close(actual, expected, tolerance):
    for name in PatchFeatures._fields:
        np.testing.assert_allclose(
            getattr(actual, name), getattr(expected, name), atol=tolerance, err_msg=name
        )


@pytest.mark.parametrize("register_count", [0, 2])
@pytest.mark.parametrize(("rows", "columns"), [(5, 5), (3, 9), (1, 4)])
def test_dinov2_matches_transformers_at_any_aspect_ratio(tmp_path, register_count, rows, columns):
    directory = write_tiny_dinov2(tmp_path, register_count, stddev=0.2)
    image = make_noise_image(0, 14 * rows, 14 * columns)
    (network,) = DinoV2Trunk(directory, DINOV2_SETTINGS).networks
    expected = run_transformers_dinov2(directory, image)
    assert_features_close(network(np.float32(image)), expected, tolerance=2e-4)


def test_pretrained_dinov2_matches_transformers_on_real_image(tmp_path, real_data_directory):
    directory = locate_checkpoint(DINOV2_SETTINGS, tmp_path)
    image_path = min((real_data_directory / "tagged").rglob("*.jpg"))
    image = Image.open(image_path).convert("RGB").resize((500, 375))
    resized = np.asarray(image.resize((448, 336), Image.Resampling.BICUBIC))
    expected = run_transformers_dinov2(directory, resized)

    float32_trunk = DinoV2Trunk(directory, DINOV2_SETTINGS)
    assert_features_close(float32_trunk.networks[0](np.float32(resized)), expected, tolerance=2e-3)
    bfloat16_settings = DINOV2_SETTINGS.model_copy(update={"precision": "bfloat16"})
    # These also include the trunk's own resizing.
    for trunk in (float32_trunk, DinoV2Trunk(directory, bfloat16_settings)):
        patch_tokens = trunk.encode_for_prediction(np.asarray(image)).patch_tokens
        assert compute_cosine_similarity(patch_tokens, expected.patch_tokens).mean() > 0.995


def test_pretrained_vgg16_matches_pytorch(vgg16_directory):
    image = make_noise_image(0, 224, 256)
    expected = run_torch_vgg16(vgg16_directory, image)
    np.testing.assert_allclose(compute_imagenet_logits(vgg16_directory, image), expected, atol=1e-3)


def test_converted_keras_file_matches_keras_with_caffe_preprocessing(tmp_path):
    reference = keras.applications.VGG16(weights=None)
    reference.layers[-1].activation = keras.activations.linear
    keras_file = tmp_path / "vgg16.weights.h5"
    reference.save_weights(keras_file)
    image = make_noise_image(0, 224, 224)
    expected = reference(keras.applications.vgg16.preprocess_input(np.float32([image])))[0]

    settings = VGG16_SETTINGS.model_copy(update={"keras_file": str(keras_file)})
    actual = compute_imagenet_logits(locate_checkpoint(settings, tmp_path / "weights"), image)[0, 0]
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())


def test_invalid_keras_file_is_named(tmp_path):
    keras_file = write_file(tmp_path / "invalid.h5", "text")
    settings = VGG16_SETTINGS.model_copy(update={"keras_file": str(keras_file)})
    with pytest.raises(CheckpointError, match=r"invalid\.h5 does not hold"):
        locate_checkpoint(settings, tmp_path / "weights")


def test_large_fov_has_deeplab_parameter_count_and_stride(vgg16_directory):
    model = LargeFov(Vgg16Weights(vgg16_directory), "pixels", 20, "float32", seed=0)
    assert model.count_params() == 20_505_429
    graph = tf.function(model).get_concrete_function(tf.TensorSpec([1, 321, 321, 3]))
    assert graph.output_shapes[1:] == [41, 41, 21]
