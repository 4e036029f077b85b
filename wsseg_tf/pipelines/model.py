"""A method's networks together with their recipe and classes."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wsseg_tf.config.base import Recipe
from wsseg_tf.core.fingerprints import compute_digest, compute_fingerprint
from wsseg_tf.execution.tensorflow_import import import_tensorflow
from wsseg_tf.inference.predictor import Predictor

if TYPE_CHECKING:
    from wsseg_tf.inference.tensorflow_runtime import TensorFlowRuntime
    from wsseg_tf.methods.interface import Method


@dataclasses.dataclass(frozen=True)
class Model:
    """A model in memory. Its head may still be in training.

    Attributes:
        method: The networks.
        recipe: The settings that they were built from.
        classes: The name of each label, `background` first.
        checkpoint_directory: Holds the trunk's pretrained weights.
        run_fingerprint: Of the finished run that it was loaded from, if any. It identifies the
            checkpoint, which then need not be hashed.
    """

    method: "Method[Any]"
    recipe: Recipe
    classes: tuple[str, ...]
    checkpoint_directory: Path
    run_fingerprint: str | None = None

    @functools.cached_property
    def runtime(self) -> "TensorFlowRuntime[Any]":
        """Executes the networks with their current weights."""
        from wsseg_tf.inference.tensorflow_runtime import TensorFlowRuntime

        return TensorFlowRuntime(self.method.encoder, self.method.head, self.recipe.crf)

    def create_predictor(self) -> Predictor[Any]:
        """Returns a predictor for one thread."""
        return Predictor(self.runtime, len(self.classes) - 1)

    def compute_fingerprint(self) -> str:
        """Returns a hash of all that a prediction depends on, with the head's current weights."""
        from wsseg_tf.models.precision import describe_arithmetic

        return compute_fingerprint(
            self.run_fingerprint or self.method.trunk.fingerprint,
            [compute_digest(weight.tobytes()) for weight in self.method.head.get_weights()],
            self.recipe,
            describe_arithmetic(self.recipe.trunk.precision),
        )


def build_model(
    recipe: Recipe,
    classes: Sequence[str],
    checkpoint_directory: Path,
    run_fingerprint: str | None = None,
) -> Model:
    """Imports TensorFlow, and builds a `Model` with an untrained head.

    Raises:
        CheckpointError: If the checkpoint is corrupt, or is not of the recipe's trunk.
    """
    import_tensorflow()
    from wsseg_tf.methods.registry import build_method

    method = build_method(recipe, checkpoint_directory, len(classes) - 1)
    return Model(method, recipe, tuple(classes), checkpoint_directory, run_fingerprint)
