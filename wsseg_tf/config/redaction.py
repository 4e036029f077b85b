"""Removes local paths from the recipe that a run stores and shows."""

from pathlib import PurePath

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.loading import flatten_recipe, parse_recipe

_PATH_KEYS = (
    "trunk.folder",
    "trunk.second.folder",
    "trunk.keras_file",
    "feedback.proposals.folder",
)


def redact_paths(recipe: Recipe) -> Recipe:
    """Reduces each path that leaves the working directory to its last component.

    Runs are shared, and such a path names the user and their projects. Prediction reads the
    run's own copy of the weights.
    """
    values = flatten_recipe(recipe)
    for key in values.keys() & _PATH_KEYS:
        path = PurePath(str(values[key]))
        if path.anchor or ".." in path.parts or str(path).startswith("~"):
            values[key] = path.name or "."
    return parse_recipe(values)
