"""Writes the files of a finished run."""

from collections.abc import Sequence

import numpy as np

from wsseg_tf.artifacts.mask_store import MaskStore
from wsseg_tf.artifacts.run_directory import RunDirectory, RunManifest, RunSummary
from wsseg_tf.config.redaction import redact_paths
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.datasets.masks import read_mask
from wsseg_tf.datasets.shards import MaskRecord
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import read_all
from wsseg_tf.metrics.iou import Scores
from wsseg_tf.models.checkpoints import copy_checkpoint, save_model
from wsseg_tf.pipelines.mask_stages import PseudoMaskRecord
from wsseg_tf.pipelines.model import Model
from wsseg_tf.pipelines.training_inputs import TrainingInputs
from wsseg_tf.reporting.class_diagnostics import compute_diagnostics
from wsseg_tf.reporting.html_report import write_report
from wsseg_tf.reporting.review import MaskStatistics


def write_run_outputs(
    directory: RunDirectory,
    fingerprint: str,
    model: Model,
    inputs: TrainingInputs,
    pseudo_masks: Shards[PseudoMaskRecord],
    rounds: Sequence[dict[str, float]],
    scores: Scores | None,
) -> None:
    """Writes the weights, the pseudo-masks, the review, the report and the manifest.

    Args:
        directory: An empty staging directory.
        fingerprint: Of the run's inputs.
        model: The trained model.
        inputs: What it was trained on.
        pseudo_masks: The training images' masks.
        rounds: The metrics of each round.
        scores: On the validation images, if there are any.
    """
    copy_checkpoint(model.checkpoint_directory, directory.trunk_directory)
    save_model(model.method.head, directory.head_path)

    dataset = inputs.dataset
    images = dataset.images.images
    mask_fingerprint = compute_fingerprint(fingerprint, "with tags")
    store = MaskStore(directory.mask_directory, mask_fingerprint, [image.name for image in images])
    store.write_masks(dataset.classes, images, read_all(pseudo_masks.view(MaskRecord)))

    def read_pseudo_mask(image_name: str) -> np.ndarray:
        return read_mask(store.get_mask_path(image_name), len(dataset.classes))

    statistics = list(read_all(pseudo_masks.view(MaskStatistics)))
    diagnostics = compute_diagnostics(dataset, statistics, read_pseudo_mask, inputs.ground_truth)
    diagnostics.review.write(directory.review_path)
    recipe = redact_paths(model.recipe)
    write_report(
        directory.report_path, dataset, read_pseudo_mask, diagnostics, rounds, scores, recipe
    )
    summary = RunSummary(
        photos=len(images),
        classes=dataset.tag_counts,
        unreliable=diagnostics.unreliable_classes,
        rounds=list(rounds),
        scores=scores,
    )
    directory.write_manifest(RunManifest(fingerprint, dataset.classes, recipe, summary))
