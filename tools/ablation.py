"""Scores a recipe without each of its components, and with fewer training images.

Usage: python -m tools.ablation --tagged=DIR --voc=VOC_ROOT --work=DIR
"""

import dataclasses

import numpy as np
from absl import flags

from tools.command_line import define_list, run_tool
from tools.markdown import print_header, print_row
from tools.trials import ABLATIONS, Overrides, TrialRunner, define_trial_flags
from wsseg_tf import DataSource
from wsseg_tf.cli.process import configure_process
from wsseg_tf.datasets.shards import ImageShards
from wsseg_tf.datasets.validation import TaggedDataset, validate_dataset
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset


def sample_images(dataset: TaggedDataset, count: int) -> TaggedDataset:
    """Returns the first `count` images, which are a random sample because digests order them."""
    return dataclasses.replace(dataset, images=ImageShards.partition(dataset.images.images[:count]))


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_trial_flags(values)
    define_list(values, "splits", ["tune", "val"], "The validation splits.")
    define_list(values, "without", list(ABLATIONS), "The components to ablate in turn.", ABLATIONS)
    define_list(values, "photos", ["1000", "300", "100"], "The sizes of the training subsets.")
    define_list(values, "seeds", ["0"], "The seeds that each score is averaged over.")


def main(values: flags.FlagValues) -> None:
    """Prints a table with one row per variant."""
    configure_process()
    runner = TrialRunner.from_flags(values)
    full_dataset = validate_dataset(DataSource(values.tagged).read(), skip_bad=False)
    splits = [EvaluationDataset.read(DataSource(values.voc, split)) for split in values.splits]

    def report_variant(title: str, dataset: TaggedDataset, overrides: Overrides) -> None:
        means = []
        for validation in splits:
            scores = [
                runner.score_variant(dataset, validation, {**overrides, "seed": seed})
                for seed in values.seeds
            ]
            means.append(np.mean([score.miou for score in scores]))
            means.append(np.mean(np.array([score.boundary_iou for score in scores], float)))
        print_row(title, *(f"{mean:.2f}" for mean in means))

    titles = []
    for split in values.splits:
        titles += [f"mIoU, `{split}`", f"Boundary IoU, `{split}`"]
    print_header("Variant", *titles)
    report_variant("Full recipe", full_dataset, {})
    for component in values.without:
        report_variant(f"Without {component}", full_dataset, ABLATIONS[component])
    for count in map(int, values.photos):
        report_variant(f"From {count:,} images", sample_images(full_dataset, count), {})


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)
