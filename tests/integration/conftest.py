"""Datasets, recipes and a trained run that the integration tests share."""

from pathlib import Path

import pytest
import tensorflow as tf

import wsseg_tf
from tests.support.images import decode_labels, encode_image, write_squares
from tests.support.recipes import make_tiny_vgg16_settings, write_quick_recipe
from wsseg_tf.cli.main import main
from wsseg_tf.models.dinov2 import DinoV2

# In descending order of run time.
SLOWEST_FILES = [
    "test_real_images.py",
    "test_demo.py",
    "test_scale.py",
    "test_fault_tolerance.py",
    "test_reference_models.py",
    "test_paper_recipes.py",
    "test_saliency_recipes.py",
]


def pytest_collection_modifyitems(items):
    """Starts the slowest files first, so that both processes have work until the end."""
    ranks = {Path(__file__).with_name(name): rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(scope="session")
def quick_recipe(tmp_path_factory):
    """The path of the default recipe on a tiny DINOv2."""
    return write_quick_recipe(tmp_path_factory.mktemp("recipe"))


@pytest.fixture(scope="session")
def tiny_vgg16_settings(tiny_vgg16_directory):
    """The settings that run a `_cpu` recipe on a tiny VGG16."""
    return make_tiny_vgg16_settings(tiny_vgg16_directory)


@pytest.fixture(scope="session")
def train_directory(tmp_path_factory):
    """32 tagged images of squares."""
    return write_squares(tmp_path_factory.mktemp("train"), 32)


@pytest.fixture(scope="session")
def val_directory(tmp_path_factory):
    """8 other images of squares, with ground truth."""
    return write_squares(tmp_path_factory.mktemp("val"), 8, first_seed=100, with_masks=True)


@pytest.fixture(scope="session")
def trained_run(train_directory, val_directory, quick_recipe, tmp_path_factory):
    """The `Run` of `quick_recipe` on those datasets. Tests must not modify its directory."""
    run_directory = tmp_path_factory.mktemp("trained") / "run"
    return wsseg_tf.train(
        train_directory, run_directory, recipe=quick_recipe, val_data=val_directory
    )


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """A cache for this test alone. The directory does not exist yet."""
    monkeypatch.setenv("WSSEG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def trunk_calls(monkeypatch):
    """A list that gains the device of DINOv2's weights, such as "CPU:0", at each forward pass."""
    devices = []
    original_call = DinoV2.call

    def call_and_record(network, image):
        device = network.weights[0].value.device.rpartition("device:")[2]
        # An op, because this function runs only once, when the graph is traced.
        record_call = tf.py_function(lambda: devices.append(device), [], [])
        with tf.control_dependencies([record_call]):
            return original_call(network, tf.identity(image))

    monkeypatch.setattr(DinoV2, "call", call_and_record)
    return devices


@pytest.fixture
def predict_with_saved_model(tmp_path):
    """A function that exports a run, and returns the SavedModel's labels for an RGB array."""

    def predict_labels(run, image):
        model = tf.saved_model.load(wsseg_tf.export(run.path, tmp_path / "models").path)
        image_bytes = tf.constant([encode_image(image)])
        outputs = model.signatures["serving_default"](image_bytes=image_bytes)
        return decode_labels(outputs["mask_bytes"][0].numpy())

    return predict_labels


@pytest.fixture
def run_command(capsys):
    """A function that runs a command in this process, and asserts its exit `status`.

    Other keywords become flags. It returns the captured output, with the fields `out` and `err`.
    """

    def call_main(*arguments, status=0, **flags):
        flag_arguments = [f"--{name}={value}" for name, value in flags.items()]
        capsys.readouterr()
        actual_status = main([*arguments, *flag_arguments])
        output = capsys.readouterr()
        assert actual_status == status, output.err
        return output

    return call_main
