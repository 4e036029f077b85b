"""Export a SavedModel for TF Serving, as the next numbered version in a directory.

Usage: wsseg export --model=RUN --out=DIR [--dtype=float32|bfloat16]
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_string


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_string(values, "model", "A run directory.", required=True)
    define_string(values, "out", "The base directory of the model's versions.", required=True)
    define_string(values, "dtype", "float32 (the default), or bfloat16 if the server supports it.")
    options.define_settings_flag(values)
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.export` with the parsed flags, and prints the result."""
    settings = options.parse_settings(values)
    result = wsseg_tf.export(
        values.model, values.out, dtype=values.dtype or "float32", settings=settings
    )
    results.print_result(result, [f"Version {result.version} in {result.path}"], values.json)
