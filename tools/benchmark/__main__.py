"""Runs wsseg and a baseline in turn on the same images, and prints their time, memory and scores.

Usage: python -m tools.benchmark --baseline="python baseline.py" --tagged=DIR --voc=VOC_ROOT
           --out=NEW [--jobs=train,predict,scores]

The baseline must accept `train TAGS.csv IMAGES MODEL` and `predict MODEL IMAGES OUT`. wsseg starts
with an empty feature cache. Use an idle Linux machine.

Jobs:
  train         Trains both. All other jobs but vgg16 use these models.
  predict       Both predict masks for all images of --voc.
  scores        mIoU and Boundary IoU of those masks, on the splits tune and val.
  predict_one   Both predict one image, of VOC's size and of 24 megapixels; and `wsseg --help`.
  calls         The latency of the Python API and of the SavedModel.
  train_again   wsseg trains on other tags, with its features in the cache.
  vgg16         The slowest phases of the VGG16 recipes.
  predict_many  Both predict masks for all training images.
"""

import shlex
from pathlib import Path

from absl import flags

from tools.benchmark.context import BenchmarkContext
from tools.benchmark.jobs import JOBS
from tools.benchmark.table import ResultTable
from tools.command_line import define_list, run_tool
from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import define_string


def define_flags(values: flags.FlagValues) -> None:
    """Adds the tool's flags to `values`."""
    define_string(values, "baseline", "The command that runs the baseline.", required=True)
    define_string(values, "tagged", "A directory with tags.csv and images/.", required=True)
    define_string(values, "voc", "A VOC root with the splits tune and val.", required=True)
    help_text = "A new directory. Without the job train, that of an earlier call."
    define_string(values, "out", help_text, required=True)
    define_list(values, "jobs", list(JOBS), "The jobs to run, in this order.", JOBS)
    options.define_settings_flag(values, "Override a setting of wsseg's default recipe")


def main(values: flags.FlagValues) -> None:
    """Prints a table with the rows of each job."""
    output_directory = Path(values.out)
    # An earlier run or cache would shorten the training.
    output_directory.mkdir(parents=True, exist_ok="train" not in values.jobs)
    context = BenchmarkContext(
        baseline_command=shlex.split(values.baseline),
        tagged_directory=Path(values.tagged),
        voc_root=Path(values.voc),
        output_directory=output_directory,
        settings=options.parse_settings(values),
        table=ResultTable(),
    )
    for name in values.jobs:
        JOBS[name](context)


if __name__ == "__main__":
    run_tool(__doc__, define_flags, main)
