"""Builds validated recipes from files, stored runs and overrides."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path

import pydantic

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.keys import collect_fields, flatten_table, unflatten_table
from wsseg_tf.config.messages import describe_unknown_key, describe_validation_error
from wsseg_tf.config.migrations import ADDED_SETTINGS, add_missing_settings
from wsseg_tf.config.recipe_files import override_values, read_recipe_values
from wsseg_tf.config.registry import select_recipe_class
from wsseg_tf.core.errors import RecipeError

DEFAULT_RECIPE = "default"


def load_recipe(
    recipe: str | Path = DEFAULT_RECIPE, overrides: Mapping[str, object] | None = None
) -> Recipe:
    """Reads and validates a recipe.

    Args:
        recipe: The name of a built-in recipe, or the path of a TOML file. A file inherits the
            settings that it omits from the recipe that it `extends`.
        overrides: Settings that replace the file's, nested or by dotted key. A value may be text as
            typed on a command line.

    Returns:
        An instance of the subclass for the recipe's method and architecture.

    Raises:
        RecipeError: If a file or a setting is invalid, or the CRF engine is not installed.
        StorageError: If a file is too large or is not Unicode text.
    """
    values = override_values(
        read_recipe_values(recipe, DEFAULT_RECIPE), flatten_table(overrides or {})
    )
    # Recipe files have no format version, and a complete one may predate any added setting.
    for setting in ADDED_SETTINGS:
        values = add_missing_settings(values, setting.format_version)
    parsed_recipe = parse_recipe(values)
    _check_crf_engine(parsed_recipe)
    return parsed_recipe


def apply_prediction_settings(recipe: Recipe, overrides: Mapping[str, object] | None) -> Recipe:
    """Changes the settings of a trained model that its weights do not depend on.

    Args:
        recipe: The recipe that the model was trained with.
        overrides: Settings under `recipe.PREDICTION_KEYS`, nested or by dotted key.

    Returns:
        A copy of `recipe` with the overrides.

    Raises:
        RecipeError: If a setting is invalid or fixed by training, or the CRF engine is not
            installed.
    """
    changes = flatten_table(overrides or {})
    changed_recipe = parse_recipe(flatten_recipe(recipe) | changes)
    for key in changes:
        if not key.startswith(recipe.PREDICTION_KEYS):
            raise RecipeError(
                f"'{key}' is fixed by training. These can change afterwards:"
                f" {', '.join(recipe.PREDICTION_KEYS)}."
            )
    _check_crf_engine(changed_recipe)
    return changed_recipe


def parse_recipe(values: Mapping[str, object]) -> Recipe:
    """Validates a complete table of settings.

    Args:
        values: Every setting of the current format, nested or by dotted key.

    Returns:
        An instance of the subclass for the recipe's method and architecture.

    Raises:
        RecipeError: If a key is unknown or missing, or a value is invalid.
    """
    values = flatten_table(values)
    recipe_class = select_recipe_class(values)
    fields = collect_fields(recipe_class)
    # Keys are checked first, since an unknown one such as `crf.passes.x` cannot be nested.
    errors = [describe_unknown_key(key, fields) for key in sorted(values.keys() - fields.keys())]
    if not errors:
        errors = [f"The setting '{key}' is missing." for key in fields if key not in values]
    if errors:
        raise _combine_errors(errors)
    try:
        return recipe_class.model_validate(unflatten_table(values))
    except pydantic.ValidationError as error:
        raise _combine_errors(describe_validation_error(error, values, fields)) from None


def flatten_recipe(recipe: Recipe) -> dict[str, object]:
    """Returns every setting of `recipe` by dotted key."""
    return flatten_table(recipe.model_dump())


def _combine_errors(messages: list[str]) -> RecipeError:
    if len(messages) == 1:
        return RecipeError(messages[0])
    return RecipeError(f"The recipe has {len(messages)} errors:", details=messages)


def _check_crf_engine(recipe: Recipe) -> None:
    if recipe.crf.engine == "pydensecrf" and not importlib.util.find_spec("pydensecrf"):
        raise RecipeError(
            "pydensecrf is not installed. It comes with wsseg's `crf` extra.",
            hint="Install it, or pass `settings={'crf.engine': 'tensorflow'}`.",
        )
