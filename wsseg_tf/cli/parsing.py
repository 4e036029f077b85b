"""Flag definition, strict parsing and help text, on top of absl."""

import re
import textwrap
from collections.abc import Sequence

from absl import flags

from wsseg_tf.core.errors import ParameterError, suggest_match

HELP_FLAGS = frozenset({"--help", "-help", "-h"})

_FLAG_NAME = re.compile(r"(?<=^--)[\w-]+")
_HELP_WIDTH = 100
_HELP_INDENT = 21


def define_string(
    values: flags.FlagValues, name: str, help_text: str, *, required: bool = False
) -> None:
    """Adds the flag `--name=TEXT` to `values`. Its default is None."""
    flags.DEFINE_string(name, None, help_text, flag_values=values)
    if required:
        require_flag(values, name)


def define_boolean(values: flags.FlagValues, name: str, help_text: str) -> None:
    """Adds the flag `--name` to `values`. Its default is False."""
    flags.DEFINE_bool(name, False, help_text, flag_values=values)


def require_flag(values: flags.FlagValues, name: str) -> None:
    """Makes `parse_flags` reject a missing or empty `--name`."""
    flags.register_validator(name, bool, "is required", flag_values=values)


def parse_flags(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    """Parses a command line.

    Args:
        values: The defined flags, which receive the parsed values.
        arguments: The arguments after the command's name. Hyphens in a flag's name are accepted for
            underscores.

    Raises:
        ParameterError: If an argument is positional, or a flag is unknown, missing, empty or
            repeated.
    """
    try:
        _, *positional_arguments = values(["wsseg", *map(_normalize_flag_name, arguments)])
    except flags.UnrecognizedFlagError as error:
        unknown_flag = f"--{error.flagname}"
        suggestion = suggest_match(unknown_flag, [f"--{name}" for name in values])
        raise ParameterError(f"Unknown flag '{unknown_flag}'. {suggestion}") from error
    except flags.Error as error:
        message = re.sub(r"flag (--\w+)=\w*: is required", r"\1 is required.", str(error))
        raise ParameterError(message) from error
    if positional_arguments:
        raise ParameterError(
            f"Unexpected '{positional_arguments[0]}'. Write --flag=value, and quote any spaces."
        )
    for name in values:
        flag = values[name]
        if flag.value == "" or (isinstance(flag.value, list) and "" in flag.value):
            raise ParameterError(f"--{name} is empty.")
        if flag.present > 1 and isinstance(flag.value, str):
            raise ParameterError(f"--{name} is given more than once.")


def format_flag_help(values: flags.FlagValues) -> str:
    """Returns the name and the wrapped help text of each flag in `values`."""
    entries = []
    for name in values:
        # absl appends a second line to the help of a repeatable flag.
        help_text = values[name].help.split(";\n")[0]
        entry = textwrap.fill(
            help_text,
            _HELP_WIDTH,
            initial_indent=f"  --{name}".ljust(_HELP_INDENT),
            subsequent_indent=" " * _HELP_INDENT,
        )
        entries.append(entry)
    return "\n".join(entries)


def _normalize_flag_name(argument: str) -> str:
    return _FLAG_NAME.sub(lambda match: match[0].replace("-", "_"), argument)
