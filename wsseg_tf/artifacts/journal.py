"""The hidden file in which a directory lists the digests of the files that wsseg wrote there."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.files import write_atomically
from wsseg_tf.core.fingerprints import compute_file_digest
from wsseg_tf.core.limits import TABLE_LIMIT

JOURNAL_FILE = ".wsseg-files"


class Journal:
    """One line per version of a file: its digest, a space, and its name as a JSON string.

    Lines are appended, so that recording a file takes constant time. An unreadable line is skipped,
    which can only protect its file.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._path = directory / JOURNAL_FILE
        self._digests: dict[str, list[str]] = {}
        if self._path.exists():
            for line in TABLE_LIMIT.read(self._path).splitlines():
                with contextlib.suppress(ValueError, TypeError, RecursionError):
                    digest, name = line.split(b" ", 1)
                    self._digests.setdefault(json.loads(name), []).append(digest.decode())

    def get_digests(self, name: str) -> Sequence[str]:
        """Returns the digests with which the file `name` is unedited."""
        return self._digests.get(name, ())

    def add_digest(self, name: str, digest: str) -> None:
        """Records a version of the file `name` on disk. Earlier versions stay valid."""
        if digest not in self.get_digests(name):
            self._digests.setdefault(name, []).append(digest)
            with self._path.open("a", encoding="ascii") as file:
                file.write(_format_entry(name, digest))

    def compact(self) -> None:
        """Keeps one entry per existing file, and deletes a journal that has none."""
        existing_names = {path.name for path in self._directory.glob("*") if path.is_file()}
        compacted = {}
        for name in sorted(existing_names.intersection(self._digests)):
            digests = self._digests[name]
            if (
                len(digests) > 1
                and (digest := compute_file_digest(self._directory / name)) in digests
            ):
                compacted[name] = [digest]
            else:
                compacted[name] = digests[-1:]
        self._digests = compacted
        if compacted:
            entries = [_format_entry(name, digest) for name, (digest,) in compacted.items()]
            write_atomically(self._path, "".join(entries))
        else:
            self._path.unlink(missing_ok=True)


def _format_entry(name: str, digest: str) -> str:
    # The line break comes first, so that an entry never continues one that a kill has truncated.
    return f"\n{digest} {json.dumps(name)}"
