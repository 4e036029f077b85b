"""The settings that were added after format 1 of `run.json`, so that older recipes stay valid.

To add a setting: declare its field, give it a value in `configs`, append it to `ADDED_SETTINGS`
with a new format version, and append a migration that calls `add_missing_settings` to the format of
`run.json`.
"""

import dataclasses
from collections.abc import Callable, Mapping

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.keys import flatten_table, unflatten_table


@dataclasses.dataclass(frozen=True)
class AddedSetting:
    """A setting that earlier recipes lack.

    Attributes:
        key: Its dotted key.
        format_version: The format of `run.json` that introduced it.
        infer_value: Maps a recipe's unvalidated settings, by dotted key, to the value that
            reproduces the earlier behavior, or to None if the recipe has no such setting.
    """

    key: str
    format_version: int
    infer_value: Callable[[Mapping[str, object]], object | None]


def _infer_architecture(values: Mapping[str, object]) -> str | None:
    """In format 1, the trunk selected the networks of the `feedback` method."""
    if str(values.get("method")) != "feedback":
        return None
    return {"dinov2": "mlp", "vgg16": "deeplab"}.get(str(values.get("trunk.network")))


# Append only, in order of format version. An entry may read the settings of earlier entries.
ADDED_SETTINGS = (
    AddedSetting("feedback.architecture", 2, _infer_architecture),
    AddedSetting("images.bands", 3, lambda values: ()),
)


def add_missing_settings(values: Mapping[str, object], format_version: int) -> dict[str, object]:
    """Migrates the settings of a recipe to `format_version` from the format before it.

    Args:
        values: The unvalidated settings, nested or by dotted key. They are not modified.
        format_version: The format whose new settings are added. Existing values are kept.

    Returns:
        All settings, by dotted key.
    """
    migrated = flatten_table(values)
    for setting in ADDED_SETTINGS:
        if setting.format_version != format_version or setting.key in migrated:
            continue
        value = setting.infer_value(migrated)
        if value is not None:
            migrated[setting.key] = value
    return migrated


def serialize_for_fingerprint(recipe: Recipe) -> dict[str, object]:
    """Returns the nested settings of `recipe`, without added ones that keep the earlier behavior.

    Adding a setting therefore changes no stored fingerprint until a recipe uses another value.
    """
    values = flatten_table(recipe.model_dump())
    for setting in reversed(ADDED_SETTINGS):
        if setting.key in values and values[setting.key] == setting.infer_value(values):
            del values[setting.key]
    return unflatten_table(values)
