"""Translates the API parameters in the hint of a `UserError` to command-line flags."""

import ast
import re
import shlex

_PARAMETER = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")
# The parameters whose flags have other names.
_FLAGS = {"settings": "--set", "val_data": "--val_data or --val_split"}


def translate_hint(hint: str) -> str:
    """Replaces each parameter in backticks with its flag.

    Args:
        hint: A remedy in the terms of the Python API, with parameters in these forms:
            `out` becomes --out, `overwrite=True` becomes --overwrite, `split='val'` becomes
            --split=val, and `settings={'crf.passes': 0}` becomes --set=crf.passes=0.

    Returns:
        The remedy for the command line. Other text in backticks is unchanged.
    """
    return _PARAMETER.sub(_format_flag, hint)


def _format_flag(match: re.Match[str]) -> str:
    name = match["name"]
    if match["value"] is None:
        return _FLAGS.get(name, f"--{name}")
    try:
        value = ast.literal_eval(match["value"])
    except (ValueError, SyntaxError):
        return match[0]
    if value is True:
        return f"--{name}"
    if value is False:
        return f"--no{name}"
    if name == "settings" and isinstance(value, dict):
        return " ".join(f"--set={key}={shlex.quote(str(item))}" for key, item in value.items())
    return f"--{name}={shlex.quote(str(value))}"
