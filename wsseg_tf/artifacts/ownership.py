"""The rule for output: wsseg replaces or deletes only a file that it wrote and that is unchanged.

Each directory that wsseg writes has a hidden journal with the digests of its files there. Release
0.1.0 kept none, so a file that only its manifests claim cannot be verified. Unless it shows signs
of an edit, it is copied into a backup archive before it is replaced.
"""

import collections
import contextlib
import enum
import io
import itertools
import logging
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from wsseg_tf.artifacts.journal import JOURNAL_FILE, Journal
from wsseg_tf.core.errors import OutputExistsError, UserError
from wsseg_tf.core.files import (
    PARTIAL_NAME,
    create_staging_directory,
    make_partial_path,
    rename_all,
    replace_atomically,
    write_atomically,
)
from wsseg_tf.core.fingerprints import compute_digest, compute_file_digest
from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.core.symlinks import check_inside
from wsseg_tf.core.tfrecord import CorruptRecordError, read_payloads
from wsseg_tf.datasets.images import open_image

# Release 0.1.0 kept a `.size` file beside each shard.
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.(tfrecord|size)")

# Hidden files with this prefix are wsseg's metadata, and are replaced freely.
_METADATA_PREFIX = ".wsseg"
# Copying a directory changes its files' times by a few seconds, in any order.
_EDIT_DELAY_SECONDS = 10

_logger = logging.getLogger(__name__)


class _Owner(enum.Enum):
    NONE = enum.auto()  # The file is absent.
    WSSEG = enum.auto()
    UNVERIFIED = enum.auto()
    USER = enum.auto()


class OwnedFiles:
    """Writes and deletes files under one output directory, which the caller has locked.

    All paths are inside that directory.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._claim_times: dict[Path, float] = {}
        self._journals: dict[Path, Journal] = {}
        self._changed_directories: set[Path] = set()

    def claim(self, paths: Iterable[Path], manifest_path: Path) -> None:
        """Declares that a manifest lists `paths`, which matters if the journal does not."""
        manifest_time = manifest_path.stat().st_mtime
        self._claim_times.update(dict.fromkeys(paths, manifest_time))

    def check_replaceable(self, paths: Iterable[Path]) -> None:
        """Checks that writing `paths` would overwrite no user data.

        Raises:
            OutputExistsError: If one of them was not written by wsseg, or has been edited since.
            StorageError: If one of them is behind a symlink that leads outside.
        """
        paths = list(paths)
        check_inside(self._directory, {path.parent for path in paths})
        conflicts = [str(path) for path in paths if self._get_owner(path) is _Owner.USER]
        if conflicts:
            raise OutputExistsError(
                f"{len(conflicts)} of the files to replace were not written by wsseg, or have been"
                " edited since.",
                hint="Move them away, or choose another `out`:",
                details=conflicts,
            )

    def write_file(self, path: Path, content: bytes) -> None:
        """Writes one file atomically. Raises as `check_replaceable` does."""
        self.check_replaceable([path])
        self.back_up_unverified([path])
        self._record_digest(path, compute_digest(content))
        write_atomically(path, content)

    def delete_files(self, paths: Iterable[Path]) -> None:
        """Deletes those of `paths` that are wsseg's, and warns of the others."""
        paths = self._select_deletable(paths)
        self.back_up_unverified(paths)
        for path in paths:
            path.unlink()

    @contextlib.contextmanager
    def stage_files(
        self, obsolete_paths: Iterable[Path] = (), marker_path: Path | None = None
    ) -> Iterator[Path]:
        """Yields a staging directory, whose files move into the directory if the block succeeds.

        Earlier files stay usable until then, and are restored if the move is interrupted.

        Args:
            obsolete_paths: Earlier files to delete at the same time, as `delete_files` does.
            marker_path: The file that declares the others complete. It is removed first and added
                last.

        Raises:
            OutputExistsError: As `check_replaceable` does. Nothing has been changed then.
        """
        with create_staging_directory(self._directory) as staging_directory:
            yield staging_directory
            staged_paths = {
                self._directory / path.relative_to(staging_directory): path
                for path in sorted(staging_directory.rglob("*"))
                if path.is_file() and path.name != JOURNAL_FILE
            }
            self.check_replaceable(staged_paths)
            removed_paths = self._select_deletable(set(obsolete_paths).difference(staged_paths))
            removed_paths += filter(os.path.lexists, staged_paths)
            self._record_staged_files(staged_paths, removed_paths)
            removed_paths.sort(key=lambda path: path != marker_path)
            added_paths = sorted(staged_paths, key=lambda path: path == marker_path)
            removals = [(path, make_partial_path(staging_directory)) for path in removed_paths]
            rename_all([*removals, *((staged_paths[path], path) for path in added_paths)])
        self.compact_journals()

    def back_up_unverified(self, paths: Iterable[Path]) -> None:
        """Copies the unverifiable ones of `paths` into a new archive. They may then be replaced."""
        claimed_paths = sorted(self._claim_times.keys() & paths)
        unverified = [path for path in claimed_paths if self._get_owner(path) is _Owner.UNVERIFIED]
        if not unverified:
            return
        candidates = (self._directory / f"wsseg-backup-{n}.zip" for n in itertools.count(1))
        archive_path = next(itertools.filterfalse(os.path.lexists, candidates))
        with (
            replace_atomically(archive_path) as partial,
            zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive,
        ):
            for path in unverified:
                name = os.fsencode(path.relative_to(self._directory))
                archive.write(path, name.decode(errors="backslashreplace"))
        _logger.warning(
            "%d files have no checksum to show that they are unedited, so copies are kept in %s."
            " Delete it if you do not need them.",
            len(unverified),
            archive_path,
        )
        for path in unverified:
            self._record_digest(path, compute_file_digest(path))

    def compact_journals(self) -> None:
        """Drops the entries of replaced and deleted files, and removes emptied subdirectories."""
        for directory in sorted(self._changed_directories, reverse=True):
            self._get_journal(directory).compact()
            with contextlib.suppress(OSError):
                while directory != self._directory:
                    directory.rmdir()
                    directory = directory.parent
        self._changed_directories.clear()

    def _get_owner(self, path: Path) -> _Owner:
        if not os.path.lexists(path):
            return _Owner.NONE
        if path.is_symlink() or not path.is_file():
            return _Owner.USER
        if path.name.startswith(_METADATA_PREFIX):
            return _Owner.WSSEG
        digests = self._get_journal(path.parent).get_digests(path.name)
        if not digests and path not in self._claim_times:
            return _Owner.USER
        status = path.stat()
        if status.st_size == 0:  # An empty file, as after a power failure, is safe to replace.
            return _Owner.WSSEG
        if digests:
            return _Owner.WSSEG if compute_file_digest(path) in digests else _Owner.USER
        is_newer = status.st_mtime > self._claim_times[path] + _EDIT_DELAY_SECONDS
        if is_newer or (path.suffix == ".png" and not is_encoded_by_wsseg(path)):
            return _Owner.USER
        return _Owner.UNVERIFIED

    def _select_deletable(self, paths: Iterable[Path]) -> list[Path]:
        paths = sorted(paths)
        check_inside(self._directory, {path.parent for path in paths})
        owners = {path: self._get_owner(path) for path in paths}
        for path in paths:
            if owners[path] is _Owner.USER:
                _logger.warning("%s is out of date, but it has been edited, so it is kept.", path)
        deletable = [path for path in paths if owners[path] in (_Owner.WSSEG, _Owner.UNVERIFIED)]
        self._changed_directories.update(path.parent for path in deletable)
        return deletable

    def _record_staged_files(
        self, staged_paths: Mapping[Path, Path], removed_paths: Iterable[Path]
    ) -> None:
        digests = {path: compute_file_digest(staged) for path, staged in staged_paths.items()}
        for path, digest in digests.items():
            # An unverified file that equals its replacement needs no backup.
            if path not in self._claim_times or _has_digest(path, digest):
                self._record_digest(path, digest)
        self.back_up_unverified(removed_paths)
        for path, digest in digests.items():
            self._record_digest(path, digest)

    def _record_digest(self, path: Path, digest: str) -> None:
        """Precedes the write, so that a killed command leaves no file unaccounted for."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.name.startswith(_METADATA_PREFIX):
            return
        self._changed_directories.add(path.parent)
        self._get_journal(path.parent).add_digest(path.name, digest)

    def _get_journal(self, directory: Path) -> Journal:
        if directory not in self._journals:
            check_inside(self._directory, [directory / JOURNAL_FILE])
            self._journals[directory] = Journal(directory)
        return self._journals[directory]


def is_encoded_by_wsseg(path: Path) -> bool:
    """Returns whether wsseg's PNG encoder gives exactly this file, which an editor's would not."""
    encoded = io.BytesIO()
    try:
        content = IMAGE_LIMIT.read(path)
        with open_image(content, str(path)) as image:
            image.load()
            image.info.clear()
            image.save(encoded, "PNG", compress_level=3)
    except UserError:
        return False
    return encoded.getvalue() == content


def delete_intact_records(paths: Iterable[Path]) -> None:
    """Deletes TFRecord files that wsseg has named, unless their own checksums show an edit."""
    for path in list(paths):
        with contextlib.suppress(CorruptRecordError, IsADirectoryError):
            with path.open("rb") as file:
                collections.deque(read_payloads(file), maxlen=0)
            path.unlink()


def delete_work_directory(directory: Path) -> None:
    """Deletes the stages' files in a hidden work directory, and then the directory if empty."""
    for path in list(directory.glob("*")):
        if path.is_file() and (
            SHARD_NAME.fullmatch(path.name) or PARTIAL_NAME.fullmatch(path.name)
        ):
            path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        directory.rmdir()


def _has_digest(path: Path, digest: str) -> bool:
    return path.is_file() and compute_file_digest(path) == digest
