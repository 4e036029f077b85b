"""A directory in which wsseg keeps one PNG per image up to date."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from wsseg_tf.artifacts.mask_manifest import MaskManifest
from wsseg_tf.artifacts.ownership import OwnedFiles
from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.datasets.discovery import walk_images
from wsseg_tf.datasets.masks import (
    CLASSES_FILE,
    derive_mask_names,
    write_classes,
)
from wsseg_tf.datasets.shards import MaskRecord, ValidatedImage

# In place of an image's digest, while its mask may be missing or out of date.
_PENDING_DIGEST = ""


class MaskStore:
    """The masks of one model. Nothing on disk changes before `write_masks`."""

    def __init__(
        self,
        directory: Path,
        model_fingerprint: str,
        image_names: Sequence[str],
        *,
        source_fingerprint: str = "",
        overwrite: bool = False,
        extra_files: Sequence[str] = (),
    ) -> None:
        """Opens the directory, which need not exist.

        Args:
            directory: Where the masks go.
            model_fingerprint: Identifies the model and the settings that make them.
            image_names: The relative path of each image.
            source_fingerprint: Identifies the directory that those paths are relative to.
            overwrite: Delete the masks that wsseg wrote there before, whichever model made them.
            extra_files: The files about all masks, such as `boxes.json`, that the caller will add.
                Those of an earlier call are deleted when a mask changes.

        Raises:
            OutputExistsError: If the directory holds another model's masks or unowned images.
            ArtifactError: If its manifest is corrupt.
        """
        self._directory = directory
        self._files = OwnedFiles(directory)
        self._source_prefix = f"{source_fingerprint}/"
        self._mask_names = dict(zip(image_names, derive_mask_names(image_names), strict=True))
        self._extra_files = list(extra_files)
        self._manifest = MaskManifest(model_fingerprint)
        self._obsolete_paths: list[Path] = []
        self._stored_manifest = MaskManifest.read(directory)
        if self._stored_manifest is None:
            self._check_no_unowned_images()
            return
        listed_paths = self._stored_manifest.claim_files(self._files, directory)
        if overwrite:
            self._obsolete_paths = listed_paths
        elif self._stored_manifest.model_fingerprint == model_fingerprint:
            self._manifest = copy.deepcopy(self._stored_manifest)
        else:
            raise OutputExistsError(
                f"{directory} holds the output of another model or command.",
                hint="Choose another `out`, or pass `overwrite=True`.",
            )

    def get_mask_path(self, image_name: str) -> Path:
        """Returns where the mask of an image is, or will be."""
        return self._directory / self._mask_names[image_name]

    def select_outdated(self, images: Sequence[ValidatedImage]) -> list[ValidatedImage]:
        """Returns the images whose mask is missing, empty or of other content.

        Raises:
            OutputExistsError: If writing their masks would replace a file of the user's, or the
                mask of another image with the same name.
        """
        outdated_images = [image for image in images if not self._is_current(image)]
        paths = [self.get_mask_path(image.name) for image in outdated_images]
        if outdated_images:
            paths.append(self._directory / CLASSES_FILE)
        self._files.check_replaceable([*paths, *(self._directory / n for n in self._extra_files)])
        conflicts = [image.name for image in outdated_images if self._has_name_conflict(image.name)]
        if conflicts:
            raise OutputExistsError(
                f"{self._directory} holds masks of other images with these names.",
                hint="Choose another `out`, or pass `overwrite=True` to replace all masks there:",
                details=conflicts,
            )
        return outdated_images

    def find_orphaned_masks(self) -> list[str]:
        """Returns the stored masks of this source whose images are no longer in it."""
        names = self._manifest.image_digests.keys() - self._mask_names.values()
        sources = self._manifest.sources
        return [
            name
            for name in sorted(names)
            if sources.get(name, self._source_prefix).startswith(self._source_prefix)
            and (self._directory / name).exists()
        ]

    def write_masks(
        self,
        classes: Sequence[str],
        images: Sequence[ValidatedImage],
        records: Iterable[MaskRecord],
        unreadable_names: Iterable[str] = (),
    ) -> None:
        """Writes each mask as soon as `records` yields it.

        Args:
            classes: The name of each label.
            images: The result of `select_outdated`.
            records: Their masks, in any order.
            unreadable_names: Images that no longer decode. Their earlier masks are deleted.

        Raises:
            OutputExistsError: If a mask to replace has been edited in the meantime.
        """
        manifest = self._manifest
        stale_paths = [*self._obsolete_paths, *self._unregister_masks(unreadable_names)]
        if stale_paths or images:
            stale_paths += [self._directory / name for name in manifest.extra_files]
            manifest.extra_files = []
        manifest.extra_files = sorted({*manifest.extra_files, *self._extra_files})
        self._files.back_up_unverified(
            [*stale_paths, *(self.get_mask_path(i.name) for i in images)]
        )
        self._files.delete_files(stale_paths)

        for image in images:
            manifest.image_digests[self._mask_names[image.name]] = _PENDING_DIGEST
            manifest.sources[self._mask_names[image.name]] = self._source_prefix + image.name
        self._save_manifest()
        if images or not (self._directory / CLASSES_FILE).exists():
            with self._files.stage_files() as staging_directory:
                write_classes(staging_directory, classes)
        for record in records:
            self._files.write_file(self.get_mask_path(record.name), record.mask)
        self._files.compact_journals()
        for image in images:
            manifest.image_digests[self._mask_names[image.name]] = image.digest
        self._save_manifest()

    @contextlib.contextmanager
    def stage_extra_files(self) -> Iterator[Path]:
        """Yields a staging directory for the `extra_files`."""
        with self._files.stage_files() as staging_directory:
            yield staging_directory

    def _is_current(self, image: ValidatedImage) -> bool:
        path = self.get_mask_path(image.name)
        stored_digest = self._manifest.image_digests.get(self._mask_names[image.name])
        return stored_digest == image.digest and path.is_file() and path.stat().st_size > 0

    def _has_name_conflict(self, image_name: str) -> bool:
        """A changed image at the same location is the same image. Another location is not."""
        mask_name = self._mask_names[image_name]
        path = self._directory / mask_name
        return (
            mask_name in self._manifest.image_digests
            and self._manifest.sources.get(mask_name) != self._source_prefix + image_name
            and path.is_file()
            and path.stat().st_size > 0
        )

    def _unregister_masks(self, image_names: Iterable[str]) -> list[Path]:
        """Drops these images' own masks from the manifest, and returns their paths."""
        paths = []
        for image_name in image_names:
            mask_name = self._mask_names[image_name]
            if self._manifest.sources.get(mask_name) == self._source_prefix + image_name:
                del self._manifest.sources[mask_name]
                self._manifest.image_digests.pop(mask_name, None)
                paths.append(self._directory / mask_name)
        return paths

    def _check_no_unowned_images(self) -> None:
        unowned_name = None
        if (self._directory / CLASSES_FILE).exists():
            unowned_name = CLASSES_FILE
        elif self._directory.exists():
            unowned_name = next(walk_images(self._directory), None)
        if unowned_name:
            raise OutputExistsError(
                f"{self._directory} holds {unowned_name}, which wsseg did not write.",
                hint="Choose a separate directory for `out`.",
            )

    def _save_manifest(self) -> None:
        if self._manifest != self._stored_manifest:
            self._manifest.write(self._directory)
            self._stored_manifest = copy.deepcopy(self._manifest)


def mark_as_output(directory: Path) -> None:
    """Writes an empty manifest, so that no command takes the files in `directory` for input."""
    MaskManifest().write(directory)
