"""The formats of `run.json` and of the mask manifest, as their ordered migrations.

To change a format, append a migration here, and add `tests/stored/format_N`. A new recipe setting
also needs an entry in `config.migrations.ADDED_SETTINGS`.
"""

from wsseg_tf.config.migrations import add_missing_settings
from wsseg_tf.core.json_format import JsonFormat, JsonObject


def _migrate_run_to_format_2(manifest: JsonObject) -> JsonObject:
    """Adds `feedback.architecture`, which `trunk.network` implied in format 1."""
    return {**manifest, "recipe": add_missing_settings(manifest["recipe"], format_version=2)}


def _migrate_run_to_format_3(manifest: JsonObject) -> JsonObject:
    """Adds `images.bands`."""
    return {**manifest, "recipe": add_missing_settings(manifest["recipe"], format_version=3)}


def _migrate_masks_to_format_2(manifest: JsonObject) -> JsonObject:
    """Adds `sources`. Format 1 did not record where each mask's image was."""
    return {**manifest, "sources": {}}


RUN_FORMAT = JsonFormat(migrations=[_migrate_run_to_format_2, _migrate_run_to_format_3])
MASK_MANIFEST_FORMAT = JsonFormat(migrations=[_migrate_masks_to_format_2])
