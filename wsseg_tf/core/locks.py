"""Locks on directories. A killed process releases them, and the next holder cleans up after it."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from wsseg_tf.core.errors import ParameterError, StorageError
from wsseg_tf.core.files import PARTIAL_NAME, WORK_DIRECTORY_NAME
from wsseg_tf.core.locations import is_url
from wsseg_tf.core.symlinks import check_trees_inside

_EXCLUSIVE_LOCK_NAME = ".wsseg.lock"
_LOCK_NAME = re.compile(r"\.wsseg(-[0-9a-f]{32})?\.lock")
# Not zero, because `is_locked` briefly acquires each lock.
_LOCK_TIMEOUT_SECONDS = 0.5


@contextlib.contextmanager
def lock_exclusive(directory: Path) -> Iterator[None]:
    """Creates an output directory, and locks it against other writers.

    The partial files of a killed holder are deleted. A new directory that stays empty is removed.

    Raises:
        ParameterError: If `directory` is a URL.
        StorageError: If it is locked or not writable, or a symlink in it leads outside.
    """
    if is_url(directory):
        raise ParameterError(hint="Only `work` and the cache can be URLs. `out` must be local.")
    check_trees_inside(directory, _EXCLUSIVE_LOCK_NAME, WORK_DIRECTORY_NAME)
    lock_path = directory / _EXCLUSIVE_LOCK_NAME
    was_abandoned = lock_path.exists()
    with contextlib.ExitStack() as stack:
        for path in reversed([directory, *directory.parents]):
            if not path.exists():
                stack.callback(_remove_if_empty, path)
        stack.enter_context(_acquire_lock(lock_path))
        if was_abandoned:
            for parent, subdirectories, _ in os.walk(directory):
                if not _delete_partial_files(Path(parent), lock_path):
                    subdirectories.clear()
        yield


@contextlib.contextmanager
def lock_shared(directory: Path) -> Iterator[None]:
    """Creates `directory`, and marks it as in use beside any other processes.

    The only holder deletes the partial files of killed ones. A URL cannot be locked.

    Raises:
        StorageError: If `directory` is not writable.
    """
    if is_url(directory):
        yield
        return
    lock_path = directory / f".wsseg-{uuid.uuid4().hex}.lock"
    with _acquire_lock(lock_path):
        _delete_partial_files(directory, lock_path)
        yield


def is_locked(directory: Path, own_lock: Path | None = None) -> bool:
    """Returns whether a live process holds a lock other than `own_lock`. Deletes stale locks."""
    for path in list(directory.glob(".wsseg*.lock")):
        if path == own_lock or not _LOCK_NAME.fullmatch(path.name):
            continue
        try:
            with filelock.FileLock(path, blocking=False), contextlib.suppress(OSError):
                path.unlink()
        except filelock.Timeout:
            return True
    return False


@contextlib.contextmanager
def _acquire_lock(path: Path) -> Iterator[None]:
    directory = path.parent
    lock = filelock.FileLock(path, timeout=_LOCK_TIMEOUT_SECONDS)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise StorageError(f"Another wsseg command is writing to {directory}.") from error
    except OSError as error:
        reason = "it is a file" if directory.is_file() else error.strerror
        raise StorageError(f"Cannot write to the directory {directory}: {reason}.") from error
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows cannot delete an open file.
            path.unlink()
        lock.release()


def _delete_partial_files(directory: Path, own_lock: Path) -> bool:
    """Returns False, and deletes nothing, if another process has locked `directory`."""
    # Listed before the check: a live writer of one of these already held its lock.
    paths = [path for path in directory.glob(".*.partial") if PARTIAL_NAME.fullmatch(path.name)]
    if is_locked(directory, own_lock):
        return False
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    return True


def _remove_if_empty(directory: Path) -> None:
    with contextlib.suppress(OSError):
        directory.rmdir()
