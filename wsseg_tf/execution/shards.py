"""Typed records in TFRecord files: the output of a stage."""

import dataclasses
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.locations import format_location
from wsseg_tf.core.records import Record, decode_record, encode_record
from wsseg_tf.core.tfrecord import CorruptRecordError, read_payloads, write_payload
from wsseg_tf.execution.file_systems import get_file_system

_View = TypeVar("_View", bound=NamedTuple)

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Shards(Generic[Record]):
    """A `Source` of stored records. Each file is named by the fingerprint of its content.

    Attributes:
        record_type: The fields to read.
        files: The files of each shard: one, or one per image for stored features.
        sizes: The number of records in each shard.
    """

    record_type: type[Record]
    files: Sequence[Sequence[Path]]
    sizes: Sequence[int]

    @property
    def fingerprints(self) -> Sequence[str]:
        return [_get_fingerprint(paths) for paths in self.files]

    @property
    def paths(self) -> list[Path]:
        """The files of all shards, in order."""
        return list(itertools.chain.from_iterable(self.files))

    def read(self, indices: Iterable[int]) -> Iterator[Record]:
        for index in indices:
            for path in self.files[index]:
                yield from read_records(path, self.record_type)

    def select_shard(self, index: int) -> Self:
        return dataclasses.replace(self, files=[self.files[index]], sizes=[self.sizes[index]])

    def view(self, record_type: type[_View]) -> "Shards[_View]":
        """Returns the same shards as `record_type`, which declares a subset of their fields."""
        return Shards(record_type, self.files, self.sizes)

    def regroup(self, sizes: Sequence[int]) -> Self:
        """Returns shards of `sizes` records. Each file must hold one record."""
        paths = iter(self.paths)
        files = [list(itertools.islice(paths, size)) for size in sizes]
        return dataclasses.replace(self, files=files, sizes=sizes)

    def split(self) -> Self:
        """Returns one shard per record. Each file must hold one record."""
        return self.regroup([1] * sum(self.sizes))

    def find_incomplete(self) -> list[int]:
        """Returns the indices of the missing or truncated shards. Each must be one file."""
        paths = self.paths
        if not paths:
            return []
        is_complete = get_file_system(paths[0]).check_files(paths, self.sizes)
        return [index for index in range(len(paths)) if not is_complete[index]]


def write_records(path: Path, records: Iterable[NamedTuple]) -> None:
    """Writes one TFRecord file atomically."""
    _logger.debug("Writing %s", format_location(path))
    with get_file_system(path).open_writer(path) as file:
        for record in records:
            write_payload(file, encode_record(record))


def read_records(path: Path, record_type: type[Record]) -> Iterator[Record]:
    """Yields the records of one TFRecord file.

    Raises:
        ArtifactError: If the file is corrupt. It is deleted, so that its stage computes it again.
    """
    file_system = get_file_system(path)
    try:
        with file_system.open_reader(path) as file:
            for payload in read_payloads(file):
                yield decode_record(record_type, payload)
    except CorruptRecordError as error:
        file_system.delete_file(path)
        raise ArtifactError(
            f"{format_location(path)} is corrupt. Run the command again to recompute it."
        ) from error


def _get_fingerprint(paths: Sequence[Path]) -> str:
    if len(paths) == 1:
        return paths[0].stem
    return compute_fingerprint([path.stem for path in paths])
