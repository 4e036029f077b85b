"""Small sources, stored records and a stage function that records its calls."""

import dataclasses
from typing import NamedTuple

from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.core.records import encode_record
from wsseg_tf.datasets.records import ImageFile
from wsseg_tf.datasets.shards import ValidatedImage
from wsseg_tf.execution.shards import Shards, write_records
from wsseg_tf.execution.sources import read_all


class IntRecord(NamedTuple):
    value: int


class ListSource:
    """A `Source` with one list of items per shard."""

    def __init__(self, *shards):
        self.shards = shards
        self.fingerprints = [str(shard) for shard in shards]
        self.sizes = [len(shard) for shard in shards]

    def read(self, indices):
        for index in indices:
            yield from self.shards[index]

    def select_shard(self, index):
        return ListSource(self.shards[index])


@dataclasses.dataclass
class SquareFunction:
    """Records its `inputs`, and raises `KeyboardInterrupt` for the input `interrupt_at`."""

    interrupt_at: int | None = None
    inputs: list[int] = dataclasses.field(default_factory=list)

    def __call__(self, value):
        if value == self.interrupt_at:
            raise KeyboardInterrupt
        self.inputs.append(value)
        return IntRecord(value**2)


def read_values(source):
    """Returns the value of each `IntRecord` of `source`."""
    return [record.value for record in read_all(source)]


def store_shards(directory, *shards):
    """Writes one file per list of records, named by its content, and returns the `Shards`."""
    files = []
    for records in shards:
        digest = compute_digest(b"".join(map(encode_record, records)))
        path = directory / f"{digest}.tfrecord"
        write_records(path, records)
        files.append([path])
    return Shards(type(shards[0][0]), files, [len(records) for records in shards])


def corrupt_last_payload(path):
    """Inverts one byte of a TFRecord file, and leaves its headers valid."""
    content = bytearray(path.read_bytes())
    content[-5] ^= 0xFF
    path.write_bytes(content)


def make_validated_image(name, content, tags=()):
    """Returns a `ValidatedImage` of any bytes, for code that does not decode them."""
    return ValidatedImage(
        ImageFile(name, lambda: content), compute_digest(content), (1, 1), [*tags]
    )
