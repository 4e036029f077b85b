"""Checks a run's review: its tag errors against injected ones, its predicted IoU against the IoU.

Usage: python -m tools.check_review --model=RUN --tagged=DIR --voc=VOC_ROOT --out=DIR

RUN must have been trained on --tagged, with the same --recipe and --set. A second run is trained on
corrupted tags, in --out.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy.stats
from absl import flags

import wsseg_tf
from tools.command_line import define_text, run_tool
from tools.tag_tables import write_corrupted_tags
from wsseg_tf import DatasetError, DataSource
from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.cli.process import configure_process
from wsseg_tf.config.loading import DEFAULT_RECIPE
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.labels import remap_labels
from wsseg_tf.datasets.masks import decode_palette_png
from wsseg_tf.datasets.validation import validate_dataset
from wsseg_tf.execution.executors import LocalExecutor
from wsseg_tf.execution.sources import AbsentSource, read_all
from wsseg_tf.metrics.evaluation_dataset import get_ground_truth_masks
from wsseg_tf.pipelines.finished_run import FinishedRun
from wsseg_tf.pipelines.mask_stages import PSEUDO_MASKS


def report_tag_errors(
    dataset_path: Path, output_directory: Path, recipe: str, settings: Mapping[str, object]
) -> None:
    """Trains on corrupted tags, and prints how many of the injected errors the review lists.

    Args:
        dataset_path: The tagged images.
        output_directory: Receives the corrupted table and the run.
        recipe: A recipe's name, or a TOML file.
        settings: Changes to the recipe.
    """
    table_path = output_directory / "tags.csv"
    injected_errors = write_corrupted_tags(dataset_path, table_path)
    source = DataSource(table_path, image_root=dataset_path)
    run = wsseg_tf.train(source, output_directory / "run", recipe=recipe, settings=settings)
    suspected_errors = json.loads(RunDirectory(run.path).review_path.read_bytes())["tags"]
    injected_count = len(injected_errors) // 2  # Of each kind.
    for kind, is_missing in (("wrong", False), ("missing", True)):
        is_injected = [
            (error["photo"], error["tag"]) in injected_errors
            for error in suspected_errors
            if error["is_missing"] == is_missing
        ]
        print(
            f"Of {injected_count} {kind} tags, {sum(is_injected)} are among the {len(is_injected)}"
            f" listed, and {sum(is_injected[:injected_count])} among the first {injected_count}."
        )


def report_predicted_iou(run: FinishedRun, source: DataSource, work_directory: Path) -> None:
    """Predicts pseudo-masks from tags, and prints how well their predicted IoU ranks them.

    Args:
        run: The model.
        source: Images with tags and ground truth, on which it was not trained.
        work_directory: Where the pseudo-masks are stored.

    Raises:
        DatasetError: If `source` has no ground truth, or has other classes than the model.
    """
    raw_dataset = source.read()
    dataset = validate_dataset(raw_dataset, skip_bad=False)
    if dataset.classes != run.classes:
        raise DatasetError(f"The tags of {source.path} must have exactly the model's classes.")
    ground_truth = remap_labels(get_ground_truth_masks(raw_dataset, source), run.classes)
    model = run.load_model()
    absent = AbsentSource(dataset.images.sizes)  # No stored features, and no annotated masks.
    with track_phase("Predicting pseudo-masks", sum(absent.sizes)):
        pseudo_masks = PSEUDO_MASKS.map(
            model, work_directory, LocalExecutor(), dataset.images, absent, absent
        )

    predicted_ious = []
    actual_ious = []
    for record in read_all(pseudo_masks):
        if record.tags:  # The review lists no other image.
            labels = decode_palette_png(record.mask)
            expected_labels = ground_truth.masks[record.name]()
            actual_ious.append(_compute_mean_iou(expected_labels, labels, record.tags))
            predicted_ious.append(float(record.predicted_iou))
    correlation = scipy.stats.spearmanr(predicted_ious, actual_ious).statistic
    lowest_decile = np.take(actual_ious, np.argsort(predicted_ious)[: len(predicted_ious) // 10])
    print(f"Spearman's correlation of predicted and actual IoU: {correlation:.2f}")
    print(
        f"Mean actual IoU: {np.mean(actual_ious):.2f} overall, and {lowest_decile.mean():.2f} in"
        " the lowest decile of predicted IoU."
    )


def _compute_mean_iou(ground_truth: np.ndarray, labels: np.ndarray, tags: Sequence[int]) -> float:
    """Averages the IoU of two uint8 [height, width] masks over the classes `tags`."""
    valid_mask = ground_truth != IGNORE_INDEX
    ious = []
    for tag in tags:
        expected = ground_truth == tag
        predicted = (labels == tag) & valid_mask
        ious.append((expected & predicted).sum() / max((expected | predicted).sum(), 1))
    return float(np.mean(ious))


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "model", "A run on the tagged images.", required=True)
    define_string(values, "tagged", "The training images and their tags.", required=True)
    define_string(values, "voc", "A VOC root with ground-truth masks.", required=True)
    define_text(values, "split", "val", "Its validation split.")
    define_string(values, "out", "The output directory.", required=True)
    define_text(values, "recipe", DEFAULT_RECIPE, "The recipe of the run on corrupted tags.")
    options.define_settings_flag(values, "Override a setting of that recipe")


def main(values: flags.FlagValues) -> None:
    """Prints both checks."""
    configure_process()
    run = FinishedRun.open(values.model)
    output_directory = Path(values.out)
    settings = options.parse_settings(values)
    report_tag_errors(Path(values.tagged), output_directory, values.recipe, settings)
    report_predicted_iou(run, DataSource(values.voc, values.split), output_directory / "work")


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)
