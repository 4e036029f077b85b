"""Finds or downloads each archive, and keeps its extracted files between runs."""

import dataclasses
import shutil
from pathlib import Path

from data_prep.archives import Archive
from data_prep.download import download_file
from data_prep.extraction import MemberFilter, check_md5, extract_archive
from wsseg_tf.core.files import stage_outputs


@dataclasses.dataclass(frozen=True)
class ArchiveStore:
    """The locations of archives and of their extracted files.

    Attributes:
        download_directory: Holds the downloaded archives.
        work_directory: Holds the intermediate files from which an interrupted run resumes.
        user_directory: The user's own archives, which are only read.
        mirror_url: Replaces the base URL of every archive.
    """

    download_directory: Path
    work_directory: Path
    user_directory: Path | None
    mirror_url: str | None

    def extract_files(self, archive: Archive, member_filter: MemberFilter) -> Path:
        """Verifies and extracts an archive, unless an earlier run has done so.

        Args:
            archive: The archive. It is downloaded if neither directory holds it.
            member_filter: Selects the files to extract.

        Returns:
            The directory of the extracted files, inside `work_directory`.

        Raises:
            DatasetError: If the archive is corrupt.
            StorageError: If the download fails, or the archive exceeds a size limit.
        """
        directory = self.work_directory / archive.name
        if directory.is_dir():
            return directory
        path = self._fetch_archive(archive)
        if archive.md5:
            check_md5(path, archive.md5)
        # An interrupted extraction is discarded, since gzip's CRC has not been checked.
        with stage_outputs(self.work_directory) as staging_directory:
            (staging_directory / archive.name).mkdir()
            extract_archive(path, staging_directory / archive.name, member_filter)
        return directory

    def discard_files(self, archive: Archive) -> None:
        """Deletes the extracted files of `archive`, so that `extract_files` extracts it again."""
        shutil.rmtree(self.work_directory / archive.name, ignore_errors=True)

    def _fetch_archive(self, archive: Archive) -> Path:
        if self.user_directory and (self.user_directory / archive.name).is_file():
            return self.user_directory / archive.name
        path = self.download_directory / archive.name
        if not path.is_file():
            base_url = self.mirror_url or archive.base_url
            download_file(f"{base_url.rstrip('/')}/{archive.name}", path)
        return path
