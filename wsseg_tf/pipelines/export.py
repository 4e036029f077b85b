"""Exports a finished run for deployment."""

import logging
from pathlib import Path

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.saliency import FcnGbpRecipe, ZoomOutRecipe
from wsseg_tf.core.errors import RecipeError
from wsseg_tf.core.locks import lock_exclusive
from wsseg_tf.pipelines.finished_run import FinishedRun

_logger = logging.getLogger(__name__)


def export_run(run: FinishedRun, directory: Path) -> Path:
    """Writes a SavedModel as the next numbered version in `directory`, and returns its path.

    Raises:
        RecipeError: If the model calls Python code.
    """
    _check_exportable(run.recipe)
    if bands := run.recipe.images.bands:
        _logger.warning(
            "The exported model takes gray or RGB. Send it only the bands %s, in that order.",
            list(bands),
        )
    with lock_exclusive(directory):
        model = run.load_model()
        from wsseg_tf.exporters.saved_model import export_saved_model  # After `import_tensorflow`.

        return export_saved_model(model.runtime.segment, run.classes, directory)


def _check_exportable(recipe: Recipe) -> None:
    if isinstance(recipe, ZoomOutRecipe):
        component = "The method zoom_out"
        hint = "Train with another recipe."
    elif isinstance(recipe, FcnGbpRecipe) and recipe.fcn_gbp.prior == "proposals":
        component = "The proposal prior"
        hint = "Pass `settings={'fcn_gbp.prior': 'saliency'}`."
    elif recipe.crf.passes and recipe.crf.engine == "pydensecrf":
        component = "pydensecrf"
        hint = "Pass `settings={'crf.engine': 'tensorflow'}`."
    else:
        return
    raise RecipeError(f"{component} needs Python code, which a SavedModel cannot hold.", hint=hint)
