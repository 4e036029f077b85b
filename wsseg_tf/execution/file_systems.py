"""The file operations that shards need, for local paths and for URLs."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol

from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.files import make_partial_path, replace_atomically
from wsseg_tf.core.locations import format_location, is_url
from wsseg_tf.core.tfrecord import CorruptRecordError, count_payloads
from wsseg_tf.execution.tensorflow_errors import translate_file_errors
from wsseg_tf.execution.tensorflow_import import import_tensorflow


class FileSystem(Protocol):
    """Where TFRecord files are stored."""

    def open_reader(self, path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
        """Opens `path` for reading."""

    def open_writer(self, path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
        """Opens a temporary file, which replaces `path` if the block succeeds."""

    def delete_file(self, path: Path) -> None:
        """Deletes `path` if it exists."""

    def check_files(self, paths: Sequence[Path], record_counts: Sequence[int]) -> list[bool]:
        """Returns whether each of `paths`, which share a directory, is complete."""


def get_file_system(path: Path) -> FileSystem:
    """Returns the file system that holds `path`. Only a URL imports TensorFlow."""
    return _UrlFileSystem() if is_url(path) else _LocalFileSystem()


class _LocalFileSystem:
    def open_reader(self, path: Path) -> BinaryIO:
        return path.open("rb")

    @contextlib.contextmanager
    def open_writer(self, path: Path) -> Iterator[BinaryIO]:
        with replace_atomically(path) as partial, partial.open("wb") as file:
            yield file

    def delete_file(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def check_files(self, paths: Sequence[Path], record_counts: Sequence[int]) -> list[bool]:
        return list(map(self._is_complete, paths, record_counts))

    @staticmethod
    def _is_complete(path: Path, record_count: int) -> bool:
        """A power failure or an interrupted copy can truncate a file that was renamed whole."""
        try:
            with path.open("rb") as file:
                return count_payloads(file) == record_count
        except (FileNotFoundError, NotADirectoryError, CorruptRecordError):
            return False


class _UrlFileSystem:
    def __init__(self) -> None:
        import_tensorflow()
        import tensorflow as tf

        self._gfile = tf.io.gfile

    @contextlib.contextmanager
    def open_reader(self, path: Path) -> Iterator[BinaryIO]:
        with translate_file_errors(), self._gfile.GFile(format_location(path), "rb") as file:
            yield file

    @contextlib.contextmanager
    def open_writer(self, path: Path) -> Iterator[BinaryIO]:
        partial = make_partial_path(path.parent)
        try:
            with translate_file_errors():
                self._gfile.makedirs(format_location(path.parent))
                with self._gfile.GFile(format_location(partial), "wb") as file:
                    yield file
                self._gfile.rename(format_location(partial), format_location(path), overwrite=True)
        except BaseException:
            self.delete_file(partial)
            raise

    def delete_file(self, path: Path) -> None:
        with contextlib.suppress(StorageError), translate_file_errors():
            self._gfile.remove(format_location(path))

    def check_files(self, paths: Sequence[Path], record_counts: Sequence[int]) -> list[bool]:
        """One listing, since a request per file is slow. Reading detects a truncated file."""
        directory = format_location(paths[0].parent)
        with translate_file_errors():
            names = set(self._gfile.listdir(directory)) if self._gfile.exists(directory) else set()
        return [path.name in names for path in paths]
