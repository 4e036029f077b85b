"""The TFRecord container, for code that must not import TensorFlow.

Each record is a little-endian uint64 length, its checksum, the payload, and its checksum.
"""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c

_HEADER = struct.Struct("<Q4s")
_CHECKSUM_SIZE = 4
_MAX_PAYLOAD_SIZE = 2**31  # The limit of a protocol buffer.


class CorruptRecordError(ValueError):
    """A record is truncated or fails its checksum."""


def write_payload(file: BinaryIO, payload: bytes) -> None:
    """Appends one record to `file`."""
    length = struct.pack("<Q", len(payload))
    file.write(length + _compute_checksum(length))
    file.write(payload)
    file.write(_compute_checksum(payload))


def read_payloads(file: BinaryIO) -> Iterator[bytes]:
    """Yields the payload of each record from the current position of `file`.

    Raises:
        CorruptRecordError: If a record is truncated or fails its checksum.
    """
    for length in _read_lengths(file):
        payload = file.read(length)
        if file.read(_CHECKSUM_SIZE) != _compute_checksum(payload):
            raise CorruptRecordError("a payload is truncated or fails its checksum")
        yield payload


def count_payloads(file: BinaryIO) -> int:
    """Returns the number of records in `file`. It reads only their headers.

    Raises:
        CorruptRecordError: If the file is truncated, or a header fails its checksum.
    """
    count = 0
    for length in _read_lengths(file):
        file.seek(length, os.SEEK_CUR)
        if len(file.read(_CHECKSUM_SIZE)) < _CHECKSUM_SIZE:
            raise CorruptRecordError("a payload is truncated")
        count += 1
    return count


def _read_lengths(file: BinaryIO) -> Iterator[int]:
    """Yields each record's length. The caller consumes the payload and its checksum."""
    while header := file.read(_HEADER.size):
        if len(header) < _HEADER.size:
            raise CorruptRecordError("a header is truncated")
        length, checksum = _HEADER.unpack(header)
        if checksum != _compute_checksum(header[:-_CHECKSUM_SIZE]) or length > _MAX_PAYLOAD_SIZE:
            raise CorruptRecordError("a header fails its checksum")
        yield length


def _compute_checksum(content: bytes) -> bytes:
    """Returns the CRC-32C of `content`, masked as TensorFlow stores it."""
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
