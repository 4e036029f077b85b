"""An output directory with one PNG per input image, as `predict` and `explain` write it."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from wsseg_tf.artifacts.mask_store import MaskStore
from wsseg_tf.artifacts.ownership import delete_work_directory
from wsseg_tf.core.errors import format_error_list
from wsseg_tf.core.files import WORK_DIRECTORY_NAME
from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.core.locks import lock_exclusive
from wsseg_tf.datasets.bands import format_unused_bands_note, select_bands
from wsseg_tf.datasets.shards import ImageShards, MaskRecord, ValidatedImage
from wsseg_tf.datasets.validation import validate_images
from wsseg_tf.formats.data_source import DataSource, read_untagged_images
from wsseg_tf.pipelines.finished_run import FinishedRun

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ImageOutputs:
    """The images of one command, and the directory that gets one PNG for each.

    Attributes:
        store: The output directory.
        classes: The name of each label.
        images: The images that decode.
        outdated_images: Those whose PNG is missing or out of date.
        unreadable_names: The images that do not decode.
        errors: One error message per image without a PNG.
    """

    store: MaskStore
    classes: Sequence[str]
    images: list[ValidatedImage]
    outdated_images: list[ValidatedImage]
    unreadable_names: list[str]
    errors: list[str]

    def write(self, records: Iterable[MaskRecord]) -> None:
        """Writes the PNG of each of `outdated_images`, as soon as `records` yields it."""
        self.store.write_masks(self.classes, self.outdated_images, records, self.unreadable_names)


@contextlib.contextmanager
def open_image_outputs(
    directory: Path,
    source: str | Path | DataSource,
    run: FinishedRun,
    fingerprint: str,
    overwrite: bool,
    extra_files: Sequence[str] = (),
) -> Iterator[ImageOutputs]:
    """Locks an output directory, validates the images, and checks that nothing would be lost.

    If the block succeeds, the directory's intermediate results are deleted.

    Args:
        directory: The output.
        source: An image, a directory of images, or a dataset.
        run: The model that makes the PNGs.
        fingerprint: Identifies that model and the kind of PNG.
        overwrite: See `MaskStore`.
        extra_files: See `MaskStore`.
    """
    dataset = select_bands(read_untagged_images(source), run.recipe.images.bands)
    source_path = Path(source.path if isinstance(source, DataSource) else source).expanduser()
    source_directory = source_path if source_path.is_dir() else source_path.parent
    with lock_exclusive(directory):
        store = MaskStore(
            directory,
            fingerprint,
            [image.name for image in dataset.images],
            source_fingerprint=compute_digest(os.fsencode(source_directory.resolve())),
            overwrite=overwrite,
            extra_files=extra_files,
        )
        images, errors_by_name = validate_images(dataset)
        outdated_images = store.select_outdated(images)
        for note in (*dataset.notes, *format_unused_bands_note(images)):
            _logger.warning("%s", note)
        is_single_image = source_path.is_file() and not isinstance(source, DataSource)
        if not is_single_image and (orphaned_masks := store.find_orphaned_masks()):
            heading = f"{len(orphaned_masks)} files in {directory} belong to none of these images:"
            _logger.warning("%s", format_error_list(heading, orphaned_masks))
        errors = [*dataset.errors, *errors_by_name.values()]
        yield ImageOutputs(
            store, run.classes, images, outdated_images, list(errors_by_name), errors
        )
        delete_work_directory(directory / WORK_DIRECTORY_NAME)


def shard_per_image(images: Sequence[ValidatedImage]) -> ImageShards:
    """Returns shards of one image, so that each result is stored as soon as it is computed."""
    return ImageShards(tuple((image,) for image in images))
