"""Trains and scores variants of a recipe. They share every stage that their settings permit."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from absl import flags

from tools.command_line import define_text
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.config.loading import DEFAULT_RECIPE, load_recipe
from wsseg_tf.datasets.annotations import align_masks
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.datasets.validation import TaggedDataset
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.tensorflow_import import import_tensorflow
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.pipelines.training_inputs import TrainingInputs

Overrides = Mapping[str, object]

# A gate is min(gain * p, 1), so this gain makes it 1 for every class.
_SATURATING_GAIN = 1e30

# The settings that disable each component of the architecture `mlp`.
ABLATIONS: Mapping[str, Overrides] = {
    "the localizer": {
        "feedback.prediction.support_gain": _SATURATING_GAIN,
        "feedback.aggregation.localization_weight": 0,
    },
    "the localizer's support": {"feedback.prediction.support_gain": _SATURATING_GAIN},
    "the presence gate": {"feedback.prediction.presence_gain": _SATURATING_GAIN},
    "feedback": {"feedback.rounds": 0},
    "context suppression": {"feedback.segmentation.context_power": 0},
    "the objectness prior": {"feedback.first_scores.prior_power": 0},
    "prototypes": {"feedback.segmentation.prototypes.share": 0},
    "the patch classifier": {"feedback.segmentation.prototypes.share": 1},
    "random walks": {
        "feedback.first_scores.spread.steps": 0,
        "feedback.cut.spread.steps": 0,
        "feedback.segmentation.prototypes.spread.steps": 0,
        "feedback.prediction.smoothing_steps": 0,
    },
    "the CRF": {"crf.passes": 0},
}


@dataclasses.dataclass(frozen=True)
class TrialRunner:
    """Runs the training pipeline without its pseudo-masks and its report.

    Attributes:
        recipe: A recipe's name, or a TOML file.
        settings: Changes to it in every trial.
        work_directory: Where the stages store their results.
    """

    recipe: str
    settings: Overrides
    work_directory: Path

    @classmethod
    def from_flags(cls, values: flags.FlagValues) -> Self:
        """Returns the runner that the flags of `define_trial_flags` describe."""
        return cls(values.recipe, options.parse_settings(values), Path(values.work))

    def score_variant(
        self,
        dataset: TaggedDataset,
        validation: EvaluationDataset,
        overrides: Overrides | None = None,
        annotated_masks: MaskSet | None = None,
    ) -> Scores:
        """Trains and validates one variant.

        Args:
            dataset: The training images.
            validation: The images to score the model on.
            overrides: This trial's further changes to the recipe.
            annotated_masks: Masks of some training images, to train on too.

        Returns:
            The scores that `train` would report.
        """
        recipe = load_recipe(self.recipe, {**self.settings, **(overrides or {})})
        if annotated_masks is not None:
            annotated_masks = align_masks(dataset, annotated_masks)
        import_tensorflow()
        from wsseg_tf.pipelines.training import TrainingPipeline

        inputs = TrainingInputs(dataset, annotated_masks)
        pipeline = TrainingPipeline(inputs, recipe, self.work_directory, Cluster())
        with pipeline.store.open():
            pipeline.fit(self.work_directory / "logs")
            return pipeline.validate(validation)


def define_trial_flags(values: flags.FlagValues) -> None:
    """Adds the flags of every tool that runs trials to `values`."""
    define_string(values, "tagged", "The training images, with VOC's tags.", required=True)
    define_string(values, "voc", "A VOC root with the splits tune and val.", required=True)
    define_string(values, "work", "A work directory, from which a rerun resumes.", required=True)
    define_text(values, "recipe", DEFAULT_RECIPE, "A recipe with the architecture mlp.")
    options.define_settings_flag(values, "Override a setting in every trial")
