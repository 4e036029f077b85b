"""Generate a synthetic dataset, train on its tags, and evaluate the model.

Usage: wsseg demo --out=DIR
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_string(values, "out", "The directory for the dataset and the run.", required=True)
    define_boolean(values, "overwrite", "Replace the run of an earlier demo.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.demo` with the parsed flags, and prints the result."""
    result = wsseg_tf.demo(values.out, overwrite=values.overwrite)
    results.print_result(result, results.format_run(result), values.json)
