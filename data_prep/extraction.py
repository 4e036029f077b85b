"""Verification and safe extraction of tar archives."""

import gzip
import hashlib
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from data_prep.download import MEGABYTE
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import SizeLimit
from wsseg_tf.core.progress import track_phase, update_progress

# Maps the path of an archive member to whether it is extracted.
MemberFilter = Callable[[PurePosixPath], bool]

_MEMBER_LIMIT = SizeLimit("a file in an archive", 100)
_ARCHIVE_LIMIT = SizeLimit("an extracted archive", 50_000)


def check_md5(path: Path, expected_md5: str) -> None:
    """Raises `DatasetError` if the hexadecimal MD5 of the file `path` is not `expected_md5`."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    if digest.hexdigest() != expected_md5:
        raise _build_corruption_error(path, f"its MD5 is {digest.hexdigest()}, not {expected_md5}")


def extract_archive(path: Path, directory: Path, member_filter: MemberFilter) -> None:
    """Extracts regular files, and never links.

    Args:
        path: A .tar or .tgz file.
        directory: The destination. Nothing is written outside it.
        member_filter: Selects the files to extract.

    Raises:
        DatasetError: If the archive is corrupt, or a selected member leads outside `directory`.
        StorageError: If a member or the whole archive exceeds its size limit.
    """
    try:
        with (
            path.open("rb") as file,
            gzip.open(file) if path.suffix == ".tgz" else file as stream,
            tarfile.open(fileobj=stream, mode="r:") as tar,
            track_phase(f"Extracting {path.name}", path.stat().st_size // MEGABYTE, "MB"),
        ):
            extracted_size = 0
            offset = 0
            for member in tar:
                extracted_size += member.size
                _MEMBER_LIMIT.check(member.size, f"{member.name} in {path}")
                _ARCHIVE_LIMIT.check(extracted_size, path)
                if member.isfile() and member_filter(PurePosixPath(member.name)):
                    tar.extract(member, directory, filter="data")
                update_progress(file.tell() // MEGABYTE - offset // MEGABYTE)
                offset = file.tell()
            # gzip checks its CRC at the end of the stream, which tarfile does not read.
            while stream.read(MEGABYTE):
                pass
            update_progress(file.tell() // MEGABYTE - offset // MEGABYTE)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _build_corruption_error(path, str(error)) from error


def _build_corruption_error(path: Path, reason: str) -> DatasetError:
    return DatasetError(
        f"{path} is corrupt, or is not the official archive: {reason}.",
        hint="Delete it, and run the same command to download it again.",
    )
