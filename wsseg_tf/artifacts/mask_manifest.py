"""The hidden manifest of a mask directory: which model and which image made each mask."""

import dataclasses
from pathlib import Path
from typing import Self

from wsseg_tf.artifacts.migrations import MASK_MANIFEST_FORMAT
from wsseg_tf.artifacts.ownership import OwnedFiles
from wsseg_tf.datasets.discovery import MASK_MANIFEST_FILE
from wsseg_tf.datasets.masks import CLASSES_FILE
from wsseg_tf.datasets.records import check_relative_name


@dataclasses.dataclass
class MaskManifest:
    """The content of `.wsseg-masks.json`. Masks are named by their relative paths.

    Attributes:
        model_fingerprint: Identifies the model and the settings that made the masks.
        image_digests: Of each mask's image. Empty while the mask may be missing or out of date.
        sources: Where each mask's image was, if that is known: a hash of the input directory, a
            slash, and the image's name.
        extra_files: The files about all masks, such as `boxes.json`.
    """

    model_fingerprint: str = ""
    image_digests: dict[str, str] = dataclasses.field(default_factory=dict)
    sources: dict[str, str] = dataclasses.field(default_factory=dict)
    extra_files: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def read(cls, directory: Path) -> Self | None:
        """Returns the manifest of `directory`, or None if it has none.

        Raises:
            ArtifactError: If it is corrupt, or names a file outside the directory.
        """
        path = directory / MASK_MANIFEST_FILE
        if not path.exists():
            return None
        with MASK_MANIFEST_FORMAT.read(path) as content:
            sources = {name: str(source) for name, source in content["sources"].items()}
            manifest = cls(
                content["model"], dict(content["masks"]), sources, list(content["extras"])
            )
            for name in (*manifest.image_digests, *manifest.extra_files):
                check_relative_name(name, path)
        return manifest

    def write(self, directory: Path) -> None:
        """Writes the manifest. Even an empty one keeps commands from taking the files for input."""
        content = {
            "model": self.model_fingerprint,
            "masks": self.image_digests,
            "sources": self.sources,
            "extras": self.extra_files,
        }
        MASK_MANIFEST_FORMAT.write(directory / MASK_MANIFEST_FILE, content)

    def claim_files(self, files: OwnedFiles, directory: Path) -> list[Path]:
        """Declares the files of `directory` to `files`, and returns all but the class list."""
        paths = [directory / name for name in (*self.image_digests, *self.extra_files)]
        files.claim([*paths, directory / CLASSES_FILE], directory / MASK_MANIFEST_FILE)
        return paths
