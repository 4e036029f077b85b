"""Validate a dataset, and write it as TFRecords.

Usage: wsseg prepare --data=PATH --out=DIR
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    options.define_data_flags(values)
    define_string(values, "out", "The output directory.", required=True)
    options.define_beam_flag(values)
    define_boolean(values, "overwrite", "Replace another prepared dataset in --out.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.prepare` with the parsed flags, and prints the result."""
    result = wsseg_tf.prepare(
        options.parse_data_source(values),
        values.out,
        beam=options.parse_beam_options(values),
        overwrite=values.overwrite,
    )
    line = f"{result.photos} images of {len(result.classes)} classes in {result.path}"
    results.print_result(result, [line], values.json)
