"""Lists the files of a directory or a zip archive by relative path, without hidden ones."""

import functools
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import IMAGE_LIMIT

FileReader = Callable[[], bytes]


def list_directory_files(directory: Path) -> dict[str, Path]:
    """Returns each visible file below `directory`, by its relative path with forward slashes."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*")}
    return {name: path for name, path in paths.items() if _is_visible(name) and path.is_file()}


def list_zip_members(path: Path) -> dict[str, FileReader]:
    """Opens a zip archive of masks. Nothing is extracted to disk.

    Args:
        path: The archive. It stays open for as long as the result is referenced.

    Returns:
        For each visible member, a function that returns its content. That function raises
        `DatasetError` if the member is corrupt or exceeds `IMAGE_LIMIT`.

    Raises:
        DatasetError: If `path` is not a zip archive, or is truncated.
    """
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise DatasetError(
            f"{path} is not a directory of masks or a complete zip archive."
        ) from error
    names = filter(_is_visible, archive.namelist())
    return {name: functools.partial(_read_member, archive, path, name) for name in names}


def _read_member(archive: zipfile.ZipFile, path: Path, name: str) -> bytes:
    size = archive.getinfo(name).file_size
    if size > IMAGE_LIMIT.max_bytes:
        raise DatasetError(f"{path / name} is larger than any mask.")
    try:
        with archive.open(name) as member:
            return member.read(size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DatasetError(f"{path / name} cannot be unpacked ({error}).") from error


def _is_visible(name: str) -> bool:
    return not any(component.startswith(".") for component in name.split("/"))
