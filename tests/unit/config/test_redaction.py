import pytest

from wsseg_tf.config.loading import load_recipe
from wsseg_tf.config.redaction import redact_paths


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/home/someone/models/small", "small"),
        ("~/small", "small"),
        ("../secret/small", "small"),
        ("models/small", "models/small"),
        ("/", "."),
        ("", ""),
    ],
)
def test_only_paths_outside_the_working_directory_are_shortened(path, expected):
    recipe = load_recipe(overrides={"trunk.folder": path, "trunk.second.folder": path})
    trunk = redact_paths(recipe).trunk
    assert (trunk.folder, trunk.second.folder) == (expected, expected)
    assert trunk.second.is_used == recipe.trunk.second.is_used
