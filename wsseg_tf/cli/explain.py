"""Draw the intermediate maps, such as CAMs, behind each image's mask.

Usage: wsseg explain --model=RUN --images=FILE|DIR --out=DIR
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string
from wsseg_tf.core.errors import DatasetError


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_string(values, "model", "A run directory.", required=True)
    define_string(values, "images", "An image, or a directory of images.", required=True)
    define_string(values, "out", "The output directory for the figures.", required=True)
    options.define_settings_flag(values)
    define_boolean(values, "overwrite", "Delete wsseg's earlier output in --out.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.explain` with the parsed flags, and prints the result.

    Raises:
        DatasetError: If an image failed. The figures of the others are written first.
    """
    result = wsseg_tf.explain(
        values.model,
        values.images,
        values.out,
        settings=options.parse_settings(values),
        overwrite=values.overwrite,
    )
    results.print_result(result, [f"{result.photos} figures in {result.pictures}"], values.json)
    if result.failed:
        raise DatasetError(f"{len(result.failed)} of the images failed:", details=result.failed)
