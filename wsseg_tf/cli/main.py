"""The `wsseg` program: selects a command and runs it."""

import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import NoReturn

from absl import flags

from wsseg_tf.cli import cache, convert, demo, evaluate, explain, export, predict, prepare, train
from wsseg_tf.cli.console import run_in_console
from wsseg_tf.cli.parsing import HELP_FLAGS, format_flag_help, parse_flags
from wsseg_tf.cli.process import configure_process
from wsseg_tf.core.errors import ParameterError, suggest_match
from wsseg_tf.core.version import VERSION

_COMMANDS: Mapping[str, ModuleType] = {
    "demo": demo,
    "train": train,
    "predict": predict,
    "evaluate": evaluate,
    "explain": explain,
    "convert": convert,
    "export": export,
    "prepare": prepare,
    "cache": cache,
}


def run() -> NoReturn:
    """The console entry point: configures the process, runs `sys.argv` and exits."""
    configure_process()
    sys.exit(main(sys.argv[1:]))


def main(arguments: Sequence[str]) -> int:
    """Runs a command line, without the program's name, and returns its exit status."""
    return run_in_console("wsseg", lambda: _dispatch_command(arguments))


def _dispatch_command(arguments: Sequence[str]) -> None:
    name, *flag_arguments = arguments or ["--help"]
    if name == "--version":
        print(f"wsseg {VERSION}")
        return
    if name == "help" or name in HELP_FLAGS:
        _print_overview()
        return
    if name not in _COMMANDS:
        raise ParameterError(f"Unknown command '{name}'. {suggest_match(name, _COMMANDS)}")

    command = _COMMANDS[name]
    values = flags.FlagValues()
    command.define_flags(values)
    if HELP_FLAGS.intersection(flag_arguments):
        print(command.__doc__, format_flag_help(values), sep="\n")
        return
    parse_flags(values, flag_arguments)
    command.run_command(values)


def _print_overview() -> None:
    print("Semantic segmentation learned from image tags alone.\n")
    print("Usage: wsseg COMMAND [--flag=value ...]\n")
    for name, command in _COMMANDS.items():
        summary = (command.__doc__ or "").partition("\n")[0]
        print(f"  {name:10}{summary}")
    print("\n`wsseg COMMAND --help` lists a command's flags.")
