"""Recipes on tiny trunks, with short schedules."""

from tests.support.checkpoints import write_tiny_dinov2
from tests.support.files import write_file

# For `fcn_gbp_cpu` and `zoom_out_cpu`, together with `make_tiny_vgg16_settings`.
SALIENCY_SETTINGS = {
    "heat_maps.long_side": 288,
    "tagger.schedule.steps": 100,
    "tagger.schedule.learning_rate": 0.003,
}


def write_quick_recipe(directory):
    """Writes the default recipe on a tiny DINOv2, and returns its path."""
    checkpoint = write_tiny_dinov2(directory)
    return write_file(
        directory / "quick.toml",
        f"""
        trunk = {{ folder = '{checkpoint}', long_side = 140, precision = "float32" }}
        [feedback]
        rounds = 1
        leaves = 8
        tagger.schedule = {{ steps = 150, batch = 8, learning_rate = 0.03 }}
        segmentation.schedule = {{ steps = 40, batch = 8 }}
        localization.schedule = {{ steps = 40, batch = 32 }}
        """,
    )


def make_tiny_vgg16_settings(checkpoint):
    """Returns the settings that run a `_cpu` recipe on the output of `write_tiny_vgg16`."""
    return {"trunk.folder": checkpoint, "trunk.long_side": 280, "trunk.precision": "float32"}
