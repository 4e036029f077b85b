"""The prepared dataset: TFRecord shards of images and of ground-truth masks, with a manifest.

`docs/formats.md` describes the records, and `pipelines.preparation` writes them.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.core.json_format import JsonFormat
from wsseg_tf.core.records import Record, decode_record
from wsseg_tf.core.tfrecord import read_payloads
from wsseg_tf.datasets.discovery import PREPARED_MANIFEST_FILE
from wsseg_tf.datasets.masks import decode_mask
from wsseg_tf.datasets.records import ImageFile, MaskSet, RawDataset, check_relative_name
from wsseg_tf.datasets.shards import ImageRecord, MaskRecord

IMAGE_SHARD_DIRECTORY = "photos"
MASK_SHARD_DIRECTORY = "truth"

_MANIFEST_FORMAT = JsonFormat()


@dataclasses.dataclass(frozen=True)
class PreparedManifest:
    """The content of `wsseg-dataset.json`.

    Attributes:
        fingerprint: A hash of the images, tags and masks.
        classes: The classes that tags index.
        mask_classes: The classes that masks index. Empty if there is no ground truth.
        image_shards: The size in bytes of each shard of `ImageRecord`s, by relative path.
        mask_shards: The same for `MaskRecord`s.
    """

    fingerprint: str
    classes: tuple[str, ...]
    mask_classes: tuple[str, ...]
    image_shards: Mapping[str, int]
    mask_shards: Mapping[str, int]

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Reads the manifest in `directory`. Raises `ArtifactError` if it is corrupt."""
        with _MANIFEST_FORMAT.read(directory / PREPARED_MANIFEST_FILE) as content:
            return cls(
                content["key"],
                tuple(content["classes"]),
                tuple(content["mask_classes"] or ()),
                dict(content["photos"]),
                dict(content["truth"]),
            )

    def write(self, directory: Path) -> None:
        """Writes the manifest into `directory`."""
        content = {
            "key": self.fingerprint,
            "classes": self.classes,
            "mask_classes": self.mask_classes or None,
            "photos": self.image_shards,
            "truth": self.mask_shards,
        }
        _MANIFEST_FORMAT.write(directory / PREPARED_MANIFEST_FILE, content)


def read_prepared(directory: Path) -> RawDataset:
    """Indexes a prepared dataset, and verifies its checksums. Images are read again on demand.

    Raises:
        ArtifactError: If the manifest or a shard is missing or corrupt, or a record's name leads
            outside its directory.
    """
    manifest = PreparedManifest.read(directory)
    images = []
    for record, read_record in _index_records(directory, manifest.image_shards, ImageRecord):
        check_relative_name(record.name, directory)
        tags = _get_tag_names(record, manifest, directory)
        images.append(ImageFile(record.name, functools.partial(_read_image, read_record), tags))
    masks: dict[str, Callable[[], np.ndarray]] = {}
    class_count = len(manifest.mask_classes)
    for mask_record, read_mask in _index_records(directory, manifest.mask_shards, MaskRecord):
        check_relative_name(mask_record.name, directory)
        if mask_record.mask:
            masks[mask_record.name] = functools.partial(_read_mask, read_mask, class_count)
    ground_truth = MaskSet(manifest.mask_classes, masks) if manifest.mask_classes else None
    return RawDataset(tuple(images), ground_truth)


def _get_tag_names(
    record: ImageRecord, manifest: PreparedManifest, directory: Path
) -> tuple[str, ...]:
    if not all(0 <= tag < len(manifest.classes) for tag in record.tags):
        raise ArtifactError(f"{directory} is corrupt: {record.name} has the tags {record.tags}.")
    return tuple(manifest.classes[tag] for tag in record.tags)


def _index_records(
    directory: Path, shard_sizes: Mapping[str, int], record_type: type[Record]
) -> Iterator[tuple[Record, Callable[[], Record]]]:
    """Yields each record, with a function that reads it again."""
    for name, size in shard_sizes.items():
        path = directory.absolute() / name  # Beam's workers have another working directory.
        if not path.is_file() or path.stat().st_size != size:
            raise ArtifactError(f"{path} is missing or truncated. Run `wsseg prepare` again.")
        with _open_shard(path) as file:
            offset = 0
            for payload in read_payloads(file):
                read_record = functools.partial(_read_record, path, offset, record_type)
                yield decode_record(record_type, payload), read_record
                offset = file.tell()


@contextlib.contextmanager
def _open_shard(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except ValueError as error:
        raise ArtifactError(f"{path} is corrupt. Run `wsseg prepare` again.") from error


def _read_record(path: Path, offset: int, record_type: type[Record]) -> Record:
    with _open_shard(path) as file:
        file.seek(offset)
        return decode_record(record_type, next(read_payloads(file), b""))


def _read_image(read_record: Callable[[], ImageRecord]) -> bytes:
    return read_record().image


def _read_mask(read_record: Callable[[], MaskRecord], class_count: int) -> np.ndarray:
    record = read_record()
    return decode_mask(record.mask, record.name, class_count)
