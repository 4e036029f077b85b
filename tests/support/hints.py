"""Parses the hints of errors."""

import ast
import re


def parse_hint_options(error):
    """Returns one dictionary of keyword arguments for each `name=value` in the hint of `error`."""
    assignments = re.findall(r"`([a-z_]+)=([^`]+)`", error.hint)
    return [{name: ast.literal_eval(value)} for name, value in assignments]
