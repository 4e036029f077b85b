"""Prints the average best overlap: each object's highest mask IoU among the first n proposals.

Usage: python -m tools.proposal_quality --voc=VOC_ROOT --split=val --recipe=feedback_cpu

The reported time is for all proposals of one image, on one core.
"""

import time
from pathlib import Path

import cv2
import numpy as np
from absl import flags

from tools.command_line import define_text, run_tool
from tools.markdown import print_header, print_row
from wsseg_tf import DataSource, RecipeError
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.config.vgg16 import DeepLabFeedbackRecipe
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.masks import read_mask
from wsseg_tf.execution.sources import read_all
from wsseg_tf.methods.feedback.deeplab.proposal_sources import ProposalSource
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset
from wsseg_tf.ops.proposals import Proposals

_PROPOSAL_COUNTS = (10, 30, 100, 200, 300, 1000, 3000)


def compute_object_ious(proposals: Proposals, instance_mask: np.ndarray) -> np.ndarray:
    """Computes the IoU of each object with each proposal, at the size of the image.

    Args:
        proposals: The image's proposals, at any resolution.
        instance_mask: uint8 [height, width], each pixel's object from 1. Pixels with
            `IGNORE_INDEX` are excluded.

    Returns:
        float64 [objects, proposals].
    """
    height, width = instance_mask.shape
    superpixels = cv2.resize(
        proposals.superpixels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT
    )
    full_size_proposals = Proposals(superpixels, proposals.members)
    object_ids = np.setdiff1d(instance_mask, (0, IGNORE_INDEX))
    object_masks = instance_mask == object_ids[:, None, None]
    valid_mask = instance_mask != IGNORE_INDEX
    intersection = full_size_proposals.sum_maps(object_masks)
    object_areas = object_masks.sum(axis=(1, 2))[:, None]
    union = object_areas + full_size_proposals.sum_maps(valid_mask[None]) - intersection
    return np.asarray(intersection / union)


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "voc", "A VOC root with SegmentationObject.", required=True)
    define_string(values, "split", "Its split.")
    define_text(values, "recipe", "feedback_cpu", "A recipe's name, or a TOML file.")
    options.define_settings_flag(values, "Override a setting of the recipe")


def main(values: flags.FlagValues) -> None:
    """Prints a table with one row per proposal count."""
    recipe = load_recipe(values.recipe, options.parse_settings(values))
    if not isinstance(recipe, DeepLabFeedbackRecipe):
        raise RecipeError("The recipe must have feedback.architecture = deeplab.")
    settings = recipe.feedback.proposals
    images = EvaluationDataset.read(DataSource(values.voc, values.split)).images
    proposal_source = ProposalSource(settings)
    proposal_source.fingerprint_input_files(images)  # Lists all missing MCG files at once.
    counts = [count for count in _PROPOSAL_COUNTS if count < settings.count] + [settings.count]

    cv2.setNumThreads(1)
    best_ious = []
    generated_counts = []
    total_seconds = 0.0
    for record in read_all(images):
        start_time = time.perf_counter()
        proposals = proposal_source.generate(record).proposals
        total_seconds += time.perf_counter() - start_time
        generated_counts.append(len(proposals.members))
        mask_path = Path(values.voc, "SegmentationObject", record.name).with_suffix(".png")
        for ious in compute_object_ious(proposals, read_mask(mask_path, IGNORE_INDEX)):
            best_ious.append([ious[:count].max() for count in counts])

    print(
        f"{len(best_ious)} objects. Per image: {np.mean(generated_counts):.0f} proposals in"
        f" {total_seconds / len(generated_counts):.3f} s.\n"
    )
    print_header("Proposals", "Average best overlap")
    for count, mean_iou in zip(counts, np.mean(best_ious, axis=0), strict=True):
        print_row(count, f"{mean_iou:.3f}")


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)
