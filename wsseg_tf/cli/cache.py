"""Show the path, size and size limit of the feature cache, or clear it.

Usage: wsseg cache [--clear]
"""

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean

_GIGABYTE = 1e9


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    define_boolean(values, "clear", "Delete wsseg's cached files. Finished runs do not need them.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.cache` with the parsed flags, and prints the result."""
    result = wsseg_tf.cache(clear=values.clear)
    if values.clear:
        size_line = f"Freed {result.freed / _GIGABYTE:.2f} GB in {result.path}"
    else:
        size_line = f"{result.bytes / _GIGABYTE:.2f} GB in {result.path}"
    limit_line = f"Limit: {result.limit / _GIGABYTE:g} GB (WSSEG_CACHE_LIMIT_GB)"
    results.print_result(result, [size_line, limit_line], values.json)
