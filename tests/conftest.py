"""Process settings, and the fixtures that every kind of test may use."""

import gc
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """Imports TensorFlow, which takes seconds, only in the processes that run tests."""
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        return
    # The garbage collector would otherwise traverse TensorFlow's objects again and again.
    gc.disable()
    import tensorflow as tf

    from wsseg_tf.core.parallel import count_threads_per_worker

    gc.freeze()
    gc.enable()
    # Two test processes share the cores.
    tf.config.threading.set_intra_op_parallelism_threads(count_threads_per_worker())
    # For the tests of `MirroredStrategy`. It cannot be set once TensorFlow has run an op.
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WSSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data_directory():
    """PASCAL VOC and COCO images, which may not be shipped with the project."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip(f"needs real images in {directory}")
    return directory


@pytest.fixture(scope="session")
def tiny_vgg16_directory(tmp_path_factory):
    from tests.support.checkpoints import write_tiny_vgg16  # It imports TensorFlow.

    return write_tiny_vgg16(tmp_path_factory.mktemp("vgg16"))
