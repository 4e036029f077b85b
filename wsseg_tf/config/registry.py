"""The recipe class of each method and architecture."""

from collections.abc import Collection, Mapping

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.keys import collect_fields
from wsseg_tf.config.messages import describe_invalid_choice, get_choices
from wsseg_tf.config.mlp_feedback import MlpFeedbackRecipe
from wsseg_tf.config.recipe_files import list_recipe_files
from wsseg_tf.config.saliency import FcnGbpRecipe, ZoomOutRecipe
from wsseg_tf.config.vgg16 import DeepLabFeedbackRecipe
from wsseg_tf.core.errors import RecipeError

# By `method` and `<method>.architecture`, which is None for a method without that setting.
RECIPE_CLASSES: Mapping[tuple[str, str | None], type[Recipe]] = {
    ("feedback", "mlp"): MlpFeedbackRecipe,
    ("feedback", "deeplab"): DeepLabFeedbackRecipe,
    ("fcn_gbp", None): FcnGbpRecipe,
    ("zoom_out", None): ZoomOutRecipe,
}


def select_recipe_class(values: Mapping[str, object]) -> type[Recipe]:
    """Returns the class that validates `values`, the settings of a recipe by dotted key.

    Raises:
        RecipeError: If the method, the architecture or the trunk is missing or unknown, the method
            does not support the trunk, or a key belongs to another method or architecture.
    """
    method = _read_choice(values, "method", {method for method, _ in RECIPE_CLASSES})
    network = _read_choice(values, "trunk.network", _list_networks(RECIPE_CLASSES.values()))
    architecture = None
    subject = f"the method {method}"
    if (method, None) not in RECIPE_CLASSES:
        architectures = {str(name) for owner, name in RECIPE_CLASSES if owner == method}
        architecture = _read_choice(values, f"{method}.architecture", architectures)
        subject += f" with the architecture {architecture}"
    recipe_class = RECIPE_CLASSES[method, architecture]

    supported_networks = _list_networks([recipe_class])
    if network not in supported_networks:
        raise RecipeError(
            f"'trunk.network' cannot be '{network}': {subject} runs only on"
            f" {' or '.join(supported_networks)}.",
            hint=_suggest_recipes(),
        )
    for key in sorted(values.keys() - collect_fields(recipe_class).keys()):
        if any(key in collect_fields(other_class) for other_class in RECIPE_CLASSES.values()):
            raise RecipeError(f"'{key}' is not a setting of {subject}.", hint=_suggest_recipes())
    return recipe_class


def _read_choice(values: Mapping[str, object], key: str, choices: Collection[str]) -> str:
    if key not in values:
        raise RecipeError(f"The setting '{key}' is missing.")
    value = str(values[key])
    if value not in choices:
        raise RecipeError(describe_invalid_choice(key, value, choices))
    return value


def _list_networks(recipe_classes: Collection[type[Recipe]]) -> list[str]:
    """Returns the values of `trunk.network` that any of `recipe_classes` accepts."""
    networks: set[str] = set()
    for recipe_class in recipe_classes:
        networks.update(get_choices(collect_fields(recipe_class)["trunk.network"]))
    return sorted(networks)


def _suggest_recipes() -> str:
    return f"Start from another recipe: {', '.join(sorted(list_recipe_files()))}."
