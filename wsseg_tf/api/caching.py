"""The cache's location and size, and clearing it."""

import contextlib
import dataclasses
from pathlib import Path

from wsseg_tf.artifacts.cache import (
    get_cache_directory,
    get_feature_store,
    is_cache_in_use,
    list_cached_files,
)
from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.locations import format_location, is_url


@dataclasses.dataclass(frozen=True)
class Cache:
    """The state of the cache.

    Attributes:
        path: Its directory.
        bytes: The size of wsseg's files there.
        freed: The size of those that this call deleted.
        limit: The size in bytes to which the stored features shrink after a command.
    """

    path: Path
    bytes: int
    freed: int
    limit: int


def cache(*, clear: bool = False) -> Cache:
    """Reports where features are cached, and their size. No finished run needs them.

    Args:
        clear: Delete wsseg's files there, and no others.

    Returns:
        The location, the size and the limit.

    Raises:
        StorageError: If the cache is at a URL, or is to be cleared while a command uses it.
    """
    directory = get_cache_directory()
    if is_url(directory):
        raise StorageError(
            f"The cache is at {format_location(directory)}. Manage it with that store's tools."
        )
    if clear and is_cache_in_use():
        raise StorageError(
            f"A wsseg command is using {directory}. Clear it when that has finished."
        )
    size = 0
    for path in list(list_cached_files()):
        with contextlib.suppress(FileNotFoundError):  # A running command has renamed it.
            size += path.stat().st_size
            if clear:
                path.unlink()
    freed = size if clear else 0
    return Cache(directory, size - freed, freed, get_feature_store().max_bytes)
