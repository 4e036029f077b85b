"""The methods, by the name that a recipe's `method` gives."""

import pkgutil
from pathlib import Path
from typing import Any

from wsseg_tf.config.base import Recipe
from wsseg_tf.methods.interface import Method
from wsseg_tf.models.registry import build_trunk

# Each class takes (recipe, trunk, tag_count). It is imported on demand, with its dependencies.
_METHODS = {
    "feedback": "wsseg_tf.methods.feedback.method:FeedbackMethod",
    "fcn_gbp": "wsseg_tf.methods.fcn_gbp.method:FcnGbpMethod",
    "zoom_out": "wsseg_tf.methods.zoom_out.method:ZoomOutMethod",
}


def build_method(recipe: Recipe, checkpoint_directory: Path, tag_count: int) -> Method[Any]:
    """Builds a recipe's networks, with an untrained head.

    Args:
        recipe: Names the method and the trunk.
        checkpoint_directory: Holds the trunk's pretrained weights.
        tag_count: The number of classes, without the background.

    Raises:
        CheckpointError: If the checkpoint is corrupt, or is not of the recipe's trunk.
    """
    method_class = pkgutil.resolve_name(_METHODS[recipe.method])
    trunk = build_trunk(recipe.trunk, checkpoint_directory)
    method: Method[Any] = method_class(recipe, trunk, tag_count)
    return method
