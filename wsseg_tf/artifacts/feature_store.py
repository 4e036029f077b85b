"""The feature store: one file per image and computation, with least-recently-used eviction.

A file's name is a fingerprint of the image's digest, the trunk, the settings and a schema version.
`execution.feature_extraction` writes and reads the files.
"""

import contextlib
import dataclasses
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from wsseg_tf.artifacts.ownership import SHARD_NAME
from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.locations import format_location, is_url
from wsseg_tf.core.locks import is_locked, lock_shared

LIMIT_VARIABLE = "WSSEG_CACHE_LIMIT_GB"

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class FeatureStore:
    """A directory of features that many commands share.

    Attributes:
        directory: A local path, or a URL. At a URL there are no locks, and nothing is evicted.
        max_bytes: The size to which the store shrinks after a command.
    """

    directory: Path
    max_bytes: int

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """Protects all entries from eviction during the block, and evicts if it succeeds.

        So a command can use more than `max_bytes`, and an interrupted one keeps all its features.
        """
        with lock_shared(self.directory):
            yield
        self.evict_entries()

    def mark_used(self, paths: Iterable[Path]) -> None:
        """Makes those of `paths` that exist the last to be evicted."""
        if is_url(self.directory):
            return
        for path in paths:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                os.utime(path)

    def check_capacity(self, total_bytes: int, new_bytes: int) -> None:
        """Checks that features of `total_bytes`, of which `new_bytes` are not yet stored, fit.

        Raises:
            StorageError: If the disk has less than `new_bytes` free.
        """
        location = format_location(self.directory)
        if not is_url(self.directory):
            free_bytes = shutil.disk_usage(self.directory).free
            if new_bytes > free_bytes:
                raise StorageError(
                    f"The features need about {new_bytes / 1e9:.2f} GB in {location}, and"
                    f" {free_bytes / 1e9:.2f} GB are free. Free some space, or set WSSEG_CACHE to a"
                    " directory on another disk."
                )
            if total_bytes > self.max_bytes:
                _logger.warning(
                    "The features take about %.2f GB, so the next command will recompute some."
                    " To keep them, raise %s from %g.",
                    total_bytes / 1e9,
                    LIMIT_VARIABLE,
                    self.max_bytes / 1e9,
                )
        if new_bytes:
            _logger.info("Caching about %.2f GB of features in %s", new_bytes / 1e9, location)

    def evict_entries(self) -> None:
        """Deletes the least recently used entries down to `max_bytes`, unless the store is open."""
        if is_url(self.directory) or is_locked(self.directory):
            return
        entries = sorted(self._list_entries())
        excess_bytes = sum(size for _, size, _ in entries) - self.max_bytes
        for last_use, size, path in entries:
            if excess_bytes <= 0:
                break
            with contextlib.suppress(FileNotFoundError, PermissionError):
                # A command that has started since the listing has marked the entries that it needs.
                if path.stat().st_mtime_ns == last_use:
                    path.unlink()
                    excess_bytes -= size

    def _list_entries(self) -> Iterator[tuple[int, int, Path]]:
        """Yields the time of last use, the size and the path of each entry."""
        for path in self.directory.glob("*"):
            if SHARD_NAME.fullmatch(path.name):
                with contextlib.suppress(FileNotFoundError):
                    status = path.stat()
                    yield status.st_mtime_ns, status.st_size, path
