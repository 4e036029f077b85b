import importlib.metadata

from wsseg_tf.core.version import VERSION


def test_version_matches_the_installed_distribution():
    assert importlib.metadata.version("wsseg") == VERSION
