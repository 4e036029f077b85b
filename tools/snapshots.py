"""Compares directory trees by content."""

from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.core.fingerprints import compute_file_digest

# The digest of each file, and an empty string for each directory, by relative POSIX path.
Snapshot = Mapping[str, str]


def take_snapshot(directory: Path, pattern: str = "*") -> Snapshot:
    """Returns the entries below `directory` whose names match `pattern`, hidden ones included."""
    snapshot = {}
    for path in directory.rglob(pattern):
        name = path.relative_to(directory).as_posix()
        snapshot[name] = "" if path.is_dir() else compute_file_digest(path)
    return snapshot


def find_differences(expected: Snapshot, actual: Snapshot) -> list[str]:
    """Returns the sorted paths that are in only one snapshot, or that differ in content."""
    return sorted({name for name, _ in expected.items() ^ actual.items()})
