"""Locations: local paths, or URLs of any file system that `tf.io.gfile` supports.

Both are held as `Path`, so that they join alike. `Path` collapses the two slashes of `gs://bucket`,
and `format_location` restores them.
"""

import re
import urllib.parse
from pathlib import Path

from wsseg_tf.core.errors import ParameterError

# At least two characters, since one letter is a Windows drive.
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:/")


def parse_location(text: str | Path) -> Path:
    """Returns a directory or URL as a `Path`, with `~` and `file://` expanded.

    Raises:
        ParameterError: If a URL has no bucket or host.
    """
    if str(text).startswith("file://"):
        return Path(urllib.parse.unquote(urllib.parse.urlsplit(str(text)).path))
    if re.match(f"{_SCHEME.pattern}//", str(text)):
        raise ParameterError(f"{text} needs a bucket or host after its first two slashes.")
    return Path(text).expanduser()


def is_url(location: Path) -> bool:
    """Returns whether `location` starts with a URL scheme."""
    return _SCHEME.match(location.as_posix()) is not None


def format_location(location: Path) -> str:
    """Returns `location` as `tf.io.gfile` and the user spell it."""
    if is_url(location):
        return location.as_posix().replace(":/", "://", 1)
    return str(location)
