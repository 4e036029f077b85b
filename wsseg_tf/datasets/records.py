"""What every dataset reader returns: images with their tags, and lazily read ground truth."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.datasets.boxes import Box

MaskReader = Callable[[], np.ndarray]
BoxReader = Callable[[], list[Box]]


@dataclasses.dataclass(frozen=True)
class ImageFile:
    """One image, not yet read.

    Attributes:
        name: Its relative path, with forward slashes.
        read: Returns the encoded file.
        tags: The names of the classes in it, as the dataset spells them.
    """

    name: str
    read: Callable[[], bytes]
    tags: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class MaskSet:
    """Lazily read masks. They are kept apart from the images, so that training cannot see them.

    Attributes:
        classes: The class names, starting with the background.
        masks: By image name, a function that returns uint8 [height, width]. Each value is an index
            into `classes`, or `IGNORE_INDEX`.
    """

    classes: tuple[str, ...]
    masks: Mapping[str, MaskReader]


@dataclasses.dataclass(frozen=True)
class RawDataset:
    """A dataset as it was read, before any image is validated.

    Attributes:
        images: The images that were found.
        ground_truth: The masks of some or all of them, for evaluation only.
        errors: One message per entry whose image or annotation is missing or invalid.
        notes: Warnings for the user, such as a count of unused images.
        boxes: By image name, a function that returns its ground-truth boxes, for evaluation only.
    """

    images: tuple[ImageFile, ...]
    ground_truth: MaskSet | None = None
    errors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    boxes: Mapping[str, BoxReader] = dataclasses.field(default_factory=dict)


def check_relative_name(name: str, source: Path) -> None:
    """Rejects path traversal in a stored image name, which determines the path of its mask.

    Args:
        name: The image name.
        source: The file that stores it, for the error message.

    Raises:
        ArtifactError: If `name` is absolute or empty, or contains `..` or a NUL character.
    """
    path = Path(name)
    if path.anchor or ".." in path.parts or not path.name or "\0" in name:
        raise ArtifactError(f"{source} names a file outside its directory: {name!r}")
