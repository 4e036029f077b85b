"""Atomic output: files and directories appear complete or not at all."""

import contextlib
import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from wsseg_tf.core.errors import OutputExistsError

# Inside an output directory, the intermediate results from which an interrupted command resumes.
WORK_DIRECTORY_NAME = ".wsseg-work"
PARTIAL_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")


def make_partial_path(directory: Path) -> Path:
    """Returns a unique hidden path in `directory`. `core.locks` deletes abandoned ones."""
    return directory / f".{uuid.uuid4().hex}.partial"


@contextlib.contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which replaces the file `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = make_partial_path(path.parent)
    try:
        with _name_full_directory(path.parent):
            yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Writes a file, and creates its directory. Text is encoded as UTF-8."""
    if isinstance(content, str):
        # The text may quote a file name that is not valid Unicode.
        content = content.encode(errors="replace")
    with replace_atomically(path) as partial:
        partial.write_bytes(content)


@contextlib.contextmanager
def create_staging_directory(directory: Path) -> Iterator[Path]:
    """Yields a new hidden directory inside `directory`, and deletes it after the block.

    Hold a lock on `directory`, so that the staging directory of a killed process is deleted later.
    """
    staging_directory = make_partial_path(directory)
    staging_directory.mkdir(parents=True)
    try:
        with _name_full_directory(directory):
            yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


@contextlib.contextmanager
def stage_outputs(directory: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yields a staging directory, whose entries move into `directory` if the block succeeds.

    Each entry moves in one rename. To publish a whole directory atomically, stage it as an entry of
    its parent. To replace files that a user may have edited, use `artifacts.ownership`.

    Args:
        directory: The destination, which the caller has locked. Its other entries are kept.
        overwrite: Replace entries of the same names. Only for the cache.

    Raises:
        OutputExistsError: If an entry exists and `overwrite` is False.
    """
    with create_staging_directory(directory) as staging_directory:
        yield staging_directory
        names = sorted(os.listdir(staging_directory))
        existing = [name for name in names if os.path.lexists(directory / name)]
        if existing and not overwrite:
            raise OutputExistsError(
                f"{directory / existing[0]} exists.", hint="Choose another `out`, or delete it."
            )
        removals = [(directory / name, make_partial_path(staging_directory)) for name in existing]
        additions = [(staging_directory / name, directory / name) for name in names]
        rename_all([*removals, *additions])


def rename_all(renames: Sequence[tuple[Path, Path]]) -> None:
    """Renames each source to its target. An error or an interrupt rolls all of them back."""
    with contextlib.ExitStack() as rollback:
        for source, target in renames:
            rollback.callback(_undo_rename, source, target)
            source.rename(target)
        rollback.pop_all()


def _undo_rename(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        target.rename(source)


@contextlib.contextmanager
def _name_full_directory(directory: Path) -> Iterator[None]:
    """The error of a full disk names no file, a temporary one, or even the one being read."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, error.strerror, str(directory)) from error
