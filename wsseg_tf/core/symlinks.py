"""Guards against symlinks in an untrusted directory that would redirect writes outside it."""

import os
from collections.abc import Iterable
from pathlib import Path

from wsseg_tf.core.errors import StorageError


def check_inside(directory: Path, paths: Iterable[Path]) -> None:
    """Raises `StorageError` if one of `paths` resolves to a location outside `directory`."""
    resolved_directory = os.path.realpath(directory)
    for path in paths:
        if not Path(os.path.realpath(path)).is_relative_to(resolved_directory):
            raise StorageError(f"{path} is a link that leads out of {directory}. Delete the link.")


def check_trees_inside(directory: Path, *names: str) -> None:
    """Applies `check_inside` to the entries `names` of `directory`, and to all links below them."""
    for name in names:
        check_inside(directory, [directory / name])
        check_inside(directory, filter(Path.is_symlink, (directory / name).rglob("*")))
