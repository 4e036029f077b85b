"""The layout of the cache directory. The user may keep other files there."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from wsseg_tf.artifacts.feature_store import LIMIT_VARIABLE, FeatureStore
from wsseg_tf.artifacts.ownership import SHARD_NAME
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.files import PARTIAL_NAME
from wsseg_tf.core.locations import is_url, parse_location
from wsseg_tf.core.locks import is_locked

_DEFAULT_LIMIT_GB = 30
_FINGERPRINT = re.compile("[0-9a-f]{32}")
_CHECKPOINT_FILE_NAME = re.compile(r"config\.json|model\.safetensors")


def get_cache_directory() -> Path:
    """Returns the path or URL in `WSSEG_CACHE`, or else the user's cache directory."""
    location = os.environ.get("WSSEG_CACHE")
    return parse_location(location) if location else platformdirs.user_cache_path("wsseg")


def get_weights_directory() -> Path:
    """Returns the directory of converted and joined checkpoints, which is always local."""
    directory = get_cache_directory()
    if is_url(directory):
        directory = platformdirs.user_cache_path("wsseg")
    return directory / "weights"


def get_feature_store() -> FeatureStore:
    """Returns the store that the environment configures.

    Raises:
        ParameterError: If `WSSEG_CACHE_LIMIT_GB` is not a number from 0 up.
    """
    text = os.environ.get(LIMIT_VARIABLE) or str(_DEFAULT_LIMIT_GB)
    try:
        max_bytes = float(text) * 1e9
    except ValueError:
        max_bytes = math.nan
    if not 0 <= max_bytes < math.inf:
        raise ParameterError(
            f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 30 or 0.5, not '{text}'."
        )
    return FeatureStore(get_cache_directory() / "features", round(max_bytes))


def is_cache_in_use() -> bool:
    """Returns whether a running command has locked a part of a local cache."""
    return any(map(is_locked, [*_list_directories(), get_weights_directory()]))


def list_cached_files() -> Iterator[Path]:
    """Yields the files that wsseg has written to a local cache."""
    for directory, file_name in _list_directories().items():
        for path in directory.glob("*"):
            is_own_name = file_name.fullmatch(path.name) or PARTIAL_NAME.fullmatch(path.name)
            if is_own_name and path.is_file():
                yield path


def _list_directories() -> dict[Path, re.Pattern[str]]:
    """Returns each directory that wsseg fills, with the pattern of its file names."""
    directories = {
        get_feature_store().directory: SHARD_NAME,
        get_cache_directory() / "predictions": SHARD_NAME,  # Left by release 0.1.0.
    }
    for directory in get_weights_directory().glob("*"):
        if _FINGERPRINT.fullmatch(directory.name):
            directories[directory] = _CHECKPOINT_FILE_NAME
    return directories
