"""What a dataset format provides to the registry."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from wsseg_tf.datasets.records import RawDataset


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Options that disambiguate a dataset's format. `DataSource` describes them.

    Attributes:
        background_tags: Readers do not remove these. They only keep each from being split.
        needs_tags: False if the caller uses only the images, masks or boxes.
    """

    split: str | None = None
    image_root: Path | None = None
    image_column: str | None = None
    tag_column: str | None = None
    tag_separator: str | None = None
    needs_tags: bool = True
    background_tags: tuple[str, ...] = ()
    class_tags: tuple[str, ...] = ()
    min_confidence: float | None = None


@dataclasses.dataclass(frozen=True)
class DatasetFormat:
    """One layout of images and their tags.

    Attributes:
        name: What messages call it, such as "a YOLO dataset".
        detect: Returns whether a file or directory has this layout, from a cheap look at its names
            and the start of its files. It never raises for a file of another format.
        read: Reads a path for which `detect` is True.
        list_splits: Returns the names that `ReadOptions.split` may take there, if any.
    """

    name: str
    detect: Callable[[Path], bool]
    read: Callable[[Path, ReadOptions], RawDataset]
    list_splits: Callable[[Path], list[str]] = lambda path: []
