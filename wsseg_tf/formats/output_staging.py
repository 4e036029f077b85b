"""Output that appears only when it is complete, and never replaces a file."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.core.files import PARTIAL_NAME, create_staging_directory
from wsseg_tf.core.locks import is_locked, lock_exclusive, lock_shared

OUTPUT_EXISTS_HINT = "Choose another `out`, or delete it."
# Distinguishes the staging directories of `stage_new_file` from those of other commands.
_STAGED_FILE_NAME = "wsseg-conversion"


@contextlib.contextmanager
def stage_new_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which becomes the new file `path` if the block succeeds.

    The temporary file is in a hidden directory beside `path`, and only that directory is locked.
    Those that killed processes left there are deleted first.

    Raises:
        OutputExistsError: If `path` exists after the block.
    """
    _delete_abandoned_files(path.parent)
    with create_staging_directory(path.parent) as directory, lock_shared(directory):
        staged_path = directory / _STAGED_FILE_NAME
        staged_path.touch()
        yield staged_path
        _publish_entry(staged_path, path)


@contextlib.contextmanager
def stage_new_entries(directory: Path) -> Iterator[Path]:
    """Locks `directory`, and yields a staging directory whose entries move into it on success.

    Raises:
        OutputExistsError: If an entry exists after the block. No entry is then moved.
        StorageError: If `directory` cannot be locked.
    """
    with lock_exclusive(directory), create_staging_directory(directory) as staging_directory:
        yield staging_directory
        with contextlib.ExitStack() as rollback:
            for source in sorted(staging_directory.iterdir()):
                target = directory / source.name
                _publish_entry(source, target)
                rollback.callback(_unpublish_entry, source, target)
            rollback.pop_all()


def _delete_abandoned_files(directory: Path) -> None:
    """A staged file is created under its lock, so one without a live lock is abandoned."""
    for staged_path in list(directory.glob(f".*.partial/{_STAGED_FILE_NAME}")):
        staging_directory = staged_path.parent
        if not PARTIAL_NAME.fullmatch(staging_directory.name) or staging_directory.is_symlink():
            continue
        # It may belong to another user, or its process may be deleting it.
        with contextlib.suppress(OSError):
            if not is_locked(staging_directory):
                shutil.rmtree(staging_directory)


def _publish_entry(source: Path, target: Path) -> None:
    """Makes `source` appear as `target`. A file may also remain at `source`."""
    try:
        if source.is_dir():
            source.rename(target)  # This fails onto a file, or a directory that has entries.
        else:
            _publish_file(source, target)
    except OSError as error:
        if not os.path.lexists(target):
            raise
        raise OutputExistsError(f"{target} exists.", hint=OUTPUT_EXISTS_HINT) from error


def _unpublish_entry(source: Path, target: Path) -> None:
    if source.exists():
        target.unlink()
    else:
        target.rename(source)


def _publish_file(source: Path, target: Path) -> None:
    """Unlike a rename, a hard link and an exclusive create both fail if `target` exists."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:  # FAT and some network file systems have no hard links.
        target.touch(exist_ok=False)
        try:
            source.replace(target)
        except OSError:
            target.unlink()
            raise
