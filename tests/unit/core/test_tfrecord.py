"""The TFRecord codec, with TensorFlow's writer and reader as the reference."""

import io
import itertools
import struct

import numpy as np
import pytest
import tensorflow as tf

from tests.support.files import write_file
from wsseg_tf.core import tfrecord
from wsseg_tf.core.tfrecord import CorruptRecordError, count_payloads, read_payloads, write_payload

PAYLOADS = [b"first", b"", b"\x00\xff" * 4]
LARGE_PAYLOAD = np.random.default_rng(0).bytes(300_000)
HEADER_SIZE = 12
CHECKSUM_SIZE = 4
# The offset of each record, and the size of the file.
RECORD_OFFSETS = list(
    itertools.accumulate(
        (HEADER_SIZE + len(payload) + CHECKSUM_SIZE for payload in PAYLOADS), initial=0
    )
)


def encode_payloads(payloads):
    file = io.BytesIO()
    for payload in payloads:
        write_payload(file, payload)
    return file.getvalue()


def write_with_tensorflow(path, payloads):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def read_with_tensorflow(path):
    return list(tf.data.TFRecordDataset(str(path)).as_numpy_iterator())


def flip_bit(content, bit_index):
    corrupted = bytearray(content)
    corrupted[bit_index // 8] ^= 1 << (bit_index % 8)
    return bytes(corrupted)


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    return write_with_tensorflow(tmp_path_factory.mktemp("records") / "a", PAYLOADS).read_bytes()


@pytest.mark.parametrize("payloads", [[], PAYLOADS, [LARGE_PAYLOAD, b"last"]])
def test_files_are_interchangeable_with_tensorflow(tmp_path, payloads):
    expected_path = write_with_tensorflow(tmp_path / "expected", payloads)
    actual_path = write_file(tmp_path / "actual", encode_payloads(payloads))
    assert actual_path.read_bytes() == expected_path.read_bytes()
    assert read_with_tensorflow(actual_path) == payloads
    with expected_path.open("rb") as file:
        assert list(read_payloads(file)) == payloads
    with expected_path.open("rb") as file:
        assert count_payloads(file) == len(payloads)


def test_reading_starts_at_the_current_position(content):
    file = io.BytesIO(content)
    file.seek(RECORD_OFFSETS[1])
    assert list(read_payloads(file)) == PAYLOADS[1:]


def test_every_truncation_inside_a_record_is_detected(content):
    for size in set(range(len(content))) - set(RECORD_OFFSETS):
        with pytest.raises(CorruptRecordError):
            list(read_payloads(io.BytesIO(content[:size])))
        with pytest.raises(CorruptRecordError):
            count_payloads(io.BytesIO(content[:size]))


def test_truncation_between_records_gives_the_leading_records(content):
    for record_count, size in enumerate(RECORD_OFFSETS):
        assert list(read_payloads(io.BytesIO(content[:size]))) == PAYLOADS[:record_count]
        assert count_payloads(io.BytesIO(content[:size])) == record_count


def test_every_flipped_bit_is_detected_before_its_record_is_yielded(content):
    for record_index, (start, end) in enumerate(itertools.pairwise(RECORD_OFFSETS)):
        for bit_index in range(8 * start, 8 * end):
            payloads = read_payloads(io.BytesIO(flip_bit(content, bit_index)))
            assert list(itertools.islice(payloads, record_index)) == PAYLOADS[:record_index]
            with pytest.raises(CorruptRecordError):
                next(payloads)


def test_count_payloads_checks_headers_but_not_payloads(content):
    assert count_payloads(io.BytesIO(flip_bit(content, 8 * HEADER_SIZE))) == len(PAYLOADS)
    for bit_index in range(8 * HEADER_SIZE):
        with pytest.raises(CorruptRecordError, match="header"):
            count_payloads(io.BytesIO(flip_bit(content, bit_index)))


def test_tensorflow_rejects_the_same_corruptions(content, tmp_path):
    for corrupted in (content[:-1], flip_bit(content, 0), flip_bit(content, 8 * HEADER_SIZE)):
        with pytest.raises(tf.errors.DataLossError):
            read_with_tensorflow(write_file(tmp_path / "a", corrupted))


def test_oversized_length_with_a_valid_checksum_is_rejected():
    length = struct.pack("<Q", 2**63)
    header = length + tfrecord._compute_checksum(length)
    with pytest.raises(CorruptRecordError, match="header"):
        list(read_payloads(io.BytesIO(header)))
