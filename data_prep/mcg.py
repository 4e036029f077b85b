"""The precomputed MCG proposals, as one `<image id>.mat` per image."""

import shutil
from pathlib import Path

from data_prep import archives
from data_prep.store import ArchiveStore
from wsseg_tf.core.errors import DatasetError, OutputExistsError
from wsseg_tf.core.files import stage_outputs


def prepare_mcg(store: ArchiveStore, directory: Path, image_ids: set[str]) -> None:
    """Collects the proposal files in the work directory, and publishes them atomically.

    Args:
        store: The source of the archives.
        directory: The destination. A complete one is not changed.
        image_ids: The images whose proposals are required.

    Raises:
        OutputExistsError: If `directory` exists and is incomplete.
        DatasetError: If an archive is corrupt, or no archive has the file of an image.
        StorageError: If a download fails, or an archive exceeds a size limit.
    """
    file_names = {f"{image_id}.mat" for image_id in image_ids}
    if directory.exists():
        if missing_names := _find_missing_files(directory, file_names):
            raise OutputExistsError(
                f"{directory} exists, but lacks {_summarize_names(missing_names)}.",
                hint="Move it, or choose another `out`.",
            )
        return

    collected_directory = store.work_directory / directory.name
    collected_directory.mkdir(parents=True, exist_ok=True)
    for archive in archives.MCG:
        if missing_names := _find_missing_files(collected_directory, file_names):
            _collect_files(store, archive, missing_names, collected_directory)
    if missing_names := _find_missing_files(collected_directory, file_names):
        shutil.rmtree(store.work_directory)  # The next run must extract the replaced archives.
        raise DatasetError(
            f"The MCG archives lack {_summarize_names(missing_names)}.",
            hint="Replace them, or pass `mcg=False`.",
        )

    # If publishing is interrupted, the next run must not reuse the emptied directories.
    for archive in archives.MCG:
        store.discard_files(archive)
    with stage_outputs(directory.parent) as staging_directory:
        collected_directory.rename(staging_directory / directory.name)


def _collect_files(
    store: ArchiveStore, archive: archives.Archive, file_names: set[str], directory: Path
) -> None:
    extracted_directory = store.extract_files(archive, lambda member: member.name in file_names)
    for path in list(extracted_directory.rglob("*.mat")):
        path.replace(directory / path.name)


def _find_missing_files(directory: Path, file_names: set[str]) -> set[str]:
    return file_names - {path.name for path in directory.iterdir()}


def _summarize_names(names: set[str]) -> str:
    if len(names) == 1:
        return min(names)
    return f"{min(names)} and {len(names) - 1} more"
