"""Scores training on a few annotated masks, with and without the tagged images.

Usage: python -m tools.few_masks --tagged=DIR --voc=VOC_ROOT --work=DIR

The masks are a random sample of the split tune. The models are scored on val.
"""

import random

from absl import flags

from tools.command_line import define_list, run_tool
from tools.markdown import print_header, print_row
from tools.trials import TrialRunner, define_trial_flags
from wsseg_tf import DataSource
from wsseg_tf.cli.process import configure_process
from wsseg_tf.datasets.records import MaskSet, RawDataset
from wsseg_tf.datasets.validation import validate_dataset
from wsseg_tf.metrics.evaluation_dataset import EvaluationDataset, get_ground_truth_masks


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_trial_flags(values)
    define_list(values, "counts", ["20", "100"], "The numbers of annotated masks.")


def main(values: flags.FlagValues) -> None:
    """Prints a table of mIoU with one row per mask count."""
    configure_process()
    runner = TrialRunner.from_flags(values)
    tagged_images = DataSource(values.tagged).read().images
    validation = EvaluationDataset.read(DataSource(values.voc, "val"))
    tune_source = DataSource(values.voc, "tune")
    tune_dataset = tune_source.read()
    ground_truth = get_ground_truth_masks(tune_dataset, tune_source)
    shuffled_images = random.Random(0).sample(tune_dataset.images, len(tune_dataset.images))

    print_header("Annotated masks", "With the tagged images", "Alone")
    for count in map(int, values.counts):
        annotated_images = tuple(shuffled_images[:count])
        readers = {image.name: ground_truth.masks[image.name] for image in annotated_images}
        masks = MaskSet(ground_truth.classes, readers)
        cells = []
        for images in (tagged_images + annotated_images, annotated_images):
            dataset = validate_dataset(RawDataset(images), skip_bad=False)
            scores = runner.score_variant(dataset, validation, annotated_masks=masks)
            cells.append(f"{scores.miou:.2f}")
        print_row(count, *cells)


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)
