"""Removes this machine's directories from the messages that reach a report."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


class PathRedactor:
    """Shortens the absolute paths in and above some known locations."""

    def __init__(self, locations: Iterable[Path]) -> None:
        """Covers `locations` and their ancestors, both as spelled and with symlinks resolved."""
        paths: set[str] = set()
        for location in locations:
            for path in (location.absolute(), Path(os.path.abspath(location)), location.resolve()):
                paths.update(str(ancestor) for ancestor in (path, *path.parents) if ancestor.name)
        alternatives = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(
            rf"(?<![\w./\\-])(?P<path>{alternatives})(?:(?P<separator>[/\\])|(?![\w-]))"
        )

    def redact_paths(self, message: str) -> str:
        """Makes each path below a location relative to it, and reduces a location to its name."""
        return self._pattern.sub(
            lambda match: "" if match["separator"] else Path(match["path"]).name, message
        )
