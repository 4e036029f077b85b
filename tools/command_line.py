"""Flag parsing, help text and error reporting for the tools, as the `wsseg` command has them."""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import NoReturn

from absl import flags

from wsseg_tf.cli.console import run_in_console
from wsseg_tf.cli.parsing import HELP_FLAGS, format_flag_help, parse_flags

FlagFunction = Callable[[flags.FlagValues], None]


def run_tool(description: str | None, define_flags: FlagFunction, main: FlagFunction) -> NoReturn:
    """Parses `sys.argv`, runs a tool and exits. A `UserError` exits with status 2.

    Args:
        description: The text that `--help` prints above the flags.
        define_flags: Adds the tool's flags to its argument.
        main: Runs the tool with the parsed flags.
    """
    values = flags.FlagValues()
    define_flags(values)
    arguments = sys.argv[1:]
    if HELP_FLAGS.intersection(arguments):
        print(description, format_flag_help(values), sep="\n")
        sys.exit(0)

    def parse_and_run() -> None:
        parse_flags(values, arguments)
        main(values)

    sys.exit(run_in_console("error", parse_and_run))


def define_text(values: flags.FlagValues, name: str, default: str, help_text: str) -> None:
    """Adds the flag `--name=TEXT` to `values`."""
    flags.DEFINE_string(name, default, f"{help_text} Default: {default}.", flag_values=values)


def define_integer(
    values: flags.FlagValues, name: str, default: int, help_text: str, min_value: int = 1
) -> None:
    """Adds the flag `--name=INTEGER` to `values`."""
    help_text = f"{help_text} Default: {default}."
    flags.DEFINE_integer(name, default, help_text, lower_bound=min_value, flag_values=values)


def define_list(
    values: flags.FlagValues,
    name: str,
    default: Sequence[str],
    help_text: str,
    choices: Collection[str] | None = None,
) -> None:
    """Adds the flag `--name=A,B` to `values`. If there are `choices`, each item must be one."""
    help_text = f"{help_text} Default: {','.join(default) or 'none'}."
    flags.DEFINE_list(name, list(default), help_text, flag_values=values)
    if choices is not None:
        message = f"The choices are: {', '.join(choices)}."
        flags.register_validator(name, set(choices).issuperset, message, flag_values=values)
