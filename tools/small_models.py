"""Recipe settings that train in seconds, for tools that check behavior and not accuracy."""

import json
from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.artifacts.cache import get_weights_directory
from wsseg_tf.config.loading import DEFAULT_RECIPE, load_recipe
from wsseg_tf.execution.tensorflow_import import import_tensorflow

_SMALL_BLOCK_COUNT = 2

_SMALL_VGG16_SETTINGS = {
    "trunk.long_side": 224,
    "trunk.precision": "float32",
    "heat_maps.long_side": 224,
    "tagger.schedule.steps": 10,
    "tagger.schedule.batch": 4,
}
# By recipe name. These recipes keep the whole pretrained VGG16, at a small input size.
SMALL_VGG16_RECIPES: Mapping[str, Mapping[str, object]] = {
    "fcn_gbp_cpu": _SMALL_VGG16_SETTINGS,
    "zoom_out_cpu": {
        **_SMALL_VGG16_SETTINGS,
        "zoom_out.superpixels": 50,
        "zoom_out.dimensions": 16,
    },
}


def write_truncated_dinov2(directory: Path, block_count: int) -> None:
    """Writes the default recipe's pretrained DINOv2 as a checkpoint that runs its first blocks.

    Args:
        directory: The output directory, for the setting `trunk.folder`. It is created.
        block_count: The number of transformer blocks.

    Raises:
        CheckpointError: If the weights cannot be downloaded.
    """
    import_tensorflow()
    from wsseg_tf.models.checkpoints import CONFIG_FILE, copy_checkpoint, read_config
    from wsseg_tf.models.pretrained import locate_checkpoint

    source = locate_checkpoint(load_recipe(DEFAULT_RECIPE).trunk, get_weights_directory())
    copy_checkpoint(source, directory)
    config = {**read_config(source), "num_hidden_layers": block_count}
    (directory / CONFIG_FILE).write_text(json.dumps(config))


def create_small_dinov2_settings(trunk_directory: Path) -> dict[str, object]:
    """Writes a two-block DINOv2 to `trunk_directory`, and returns default-recipe settings on it."""
    write_truncated_dinov2(trunk_directory, _SMALL_BLOCK_COUNT)
    return {
        "trunk.folder": trunk_directory,
        "trunk.long_side": 140,
        "trunk.precision": "float32",
        "crf.long_side": 64,
        "feedback.leaves": 8,
        "feedback.tagger.schedule.steps": 100,
        "feedback.tagger.schedule.batch": 8,
        "feedback.segmentation.schedule.steps": 40,
        "feedback.segmentation.schedule.batch": 8,
        "feedback.localization.schedule.steps": 40,
        "feedback.localization.schedule.batch": 32,
    }


def format_setting_flags(settings: Mapping[str, object]) -> list[str]:
    """Returns one `--set=key=value` argument per setting."""
    return [f"--set={key}={value}" for key, value in settings.items()]
