"""The location of a dataset, and the options that disambiguate its format."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.background_tags import remove_background_tags
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.discovery import PREPARED_MANIFEST_FILE, read_images
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.datasets.redaction import PathRedactor
from wsseg_tf.formats.identification import list_splits, read_dataset
from wsseg_tf.formats.interface import ReadOptions


@dataclasses.dataclass(frozen=True)
class DataSource:
    """Where a dataset is, and how to read it. An error or a warning names the field that it needs.

    Attributes:
        path: A tag table, an annotation tool's export, a directory that holds one of these, a
            directory of class directories, a VOC or SBD root, or the output of `prepare`.
        split: The image list, split directory or worksheet to read.
        image_root: The directory of the images, if it is not that of the table or the export. No
            image outside it is read.
        tag_separator: What separates the tags in one cell: a character, "none", or some of "comma",
            "semicolon", "bar" and "space", as in "space,semicolon".
        skip_bad: Omit missing and corrupt images instead of raising.
        image_column: The header of the column that names the images.
        tag_column: The header of the column of tags, or several that are separated by commas. The
            headers of boolean columns are the classes.
        background_tags: Tags that mean that no class is present, such as "healthy". A sequence, or
            comma-separated text.
        class_tags: Tags and directories that are classes although their names suggest otherwise,
            in the same form.
        min_confidence: The lowest value in a table's confidence column at which a tag is present.
        data_format: The layout to read, if a directory has several: a key of `registry.FORMATS`,
            such as "table" or "class_directories".
    """

    path: str | Path
    split: str | None = None
    image_root: str | Path | None = None
    tag_separator: str | None = None
    skip_bad: bool = False
    image_column: str | None = None
    tag_column: str | None = None
    background_tags: Sequence[str] | str | None = ()
    class_tags: Sequence[str] | str | None = ()
    min_confidence: float | None = None
    data_format: str | None = None

    @property
    def has_splits(self) -> bool:
        """Whether the dataset is one to which `split` applies."""
        return bool(list_splits(Path(self.path).expanduser(), self.data_format))

    def read(self, needs_tags: bool = True) -> RawDataset:
        """Reads the annotations. Images and masks are read on demand.

        Args:
            needs_tags: If False, missing or ambiguous tags are not an error, and give no note.

        Returns:
            The dataset. Entries whose image or annotation is missing are listed in its `errors`.
            Neither these nor its notes contain an absolute path, since they reach the report.

        Raises:
            DatasetError: If `path` does not exist, is ambiguous, or is not a valid dataset in a
                known format.
            ParameterError: If another field is invalid for it.
            ArtifactError: If it is a prepared dataset that is corrupt.
            StorageError: If an annotation file exceeds its size limit.
        """
        path = Path(self.path).expanduser()
        if not path.exists():
            raise DatasetError(f"{path} does not exist.")
        options = self._build_options(needs_tags)
        dataset = read_dataset(path, options, self.data_format)
        class_tags = options.class_tags
        if (path / PREPARED_MANIFEST_FILE).is_file():  # Its classes were resolved by `prepare`.
            names = {normalize_name(tag) for image in dataset.images for tag in image.tags}
            class_tags = tuple(names.difference(map(normalize_name, options.background_tags)))
        dataset, warnings = remove_background_tags(dataset, options.background_tags, class_tags)

        notes = (*dataset.notes, *warnings) if needs_tags else dataset.notes
        redactor = PathRedactor([path, options.image_root or path])
        return dataclasses.replace(
            dataset,
            errors=tuple(map(redactor.redact_paths, dataset.errors)),
            notes=tuple(map(redactor.redact_paths, notes)),
        )

    def _build_options(self, needs_tags: bool) -> ReadOptions:
        image_root = None if self.image_root is None else Path(self.image_root).expanduser()
        if image_root is not None and not image_root.is_dir():
            raise DatasetError(f"{image_root} is not a directory.", hint="Correct `image_root`.")
        return ReadOptions(
            split=self.split,
            image_root=image_root,
            image_column=self.image_column,
            tag_column=self.tag_column,
            tag_separator=self.tag_separator,
            needs_tags=needs_tags,
            background_tags=_parse_tag_list(self.background_tags),
            class_tags=_parse_tag_list(self.class_tags),
            min_confidence=self.min_confidence,
        )


def read_untagged_images(images: str | Path | DataSource) -> RawDataset:
    """Reads an image, a directory of images, or a dataset, whose tags need not exist.

    Raises:
        DatasetError: If there are no images, or the dataset cannot be read.
    """
    if isinstance(images, DataSource):
        return images.read(needs_tags=False)
    return read_images(Path(images).expanduser())


def to_data_source(data: str | Path | DataSource) -> DataSource:
    """Returns `data` itself if it is a `DataSource`, and otherwise one with default options."""
    return data if isinstance(data, DataSource) else DataSource(data)


def _parse_tag_list(tags: Sequence[str] | str | None) -> tuple[str, ...]:
    items = tags.split(",") if isinstance(tags, str) else tags or ()
    return tuple(filter(None, (str(item).strip() for item in items)))
