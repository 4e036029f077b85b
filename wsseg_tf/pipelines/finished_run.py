"""A finished run, opened for prediction. TensorFlow is imported only to load its model."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.config.base import Recipe
from wsseg_tf.config.loading import apply_prediction_settings
from wsseg_tf.config.migrations import serialize_for_fingerprint
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.pipelines.model import Model, build_model


@dataclasses.dataclass(frozen=True)
class FinishedRun:
    """A run's manifest, with the caller's changes to its settings.

    Attributes:
        directory: Its files.
        classes: The name of each label, `background` first.
        recipe: The changed settings.
        fingerprint: Identifies the run and the changes. Mask directories store it.
    """

    directory: RunDirectory
    classes: tuple[str, ...]
    recipe: Recipe
    fingerprint: str

    @classmethod
    def open(cls, path: str | Path, settings: Mapping[str, object] | None = None) -> Self:
        """Reads the run at `path`, and applies the prediction-time overrides `settings`.

        Raises:
            ArtifactError: If it is not a finished run.
            RecipeError: If a setting is invalid, or is fixed by training.
        """
        directory = RunDirectory(Path(path).expanduser())
        manifest = directory.read_manifest()
        recipe = apply_prediction_settings(manifest.recipe, settings)
        fingerprint = manifest.fingerprint
        if recipe != manifest.recipe:
            fingerprint = compute_fingerprint(fingerprint, serialize_for_fingerprint(recipe))
        return cls(directory, manifest.classes, recipe, fingerprint)

    def load_model(self) -> Model:
        """Builds the networks, and loads the trained weights.

        Raises:
            CheckpointError: If the weights are missing or corrupt, or do not match the recipe.
        """
        directory = self.directory
        model = build_model(self.recipe, self.classes, directory.trunk_directory, self.fingerprint)
        from wsseg_tf.models.checkpoints import restore_model  # After `import_tensorflow`.

        restore_model(model.method.head, directory.head_path)
        return model
