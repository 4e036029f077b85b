"""Typed records, with `tf.train.Example` as the reference."""

import contextlib
import os
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from wsseg_tf.core.records import decode_record, encode_record, get_field_types


class Sample(NamedTuple):
    name: str
    image: bytes
    step: int
    tags: list[int]
    scores: np.ndarray
    maps: list[np.ndarray]


class TagsRecord(NamedTuple):
    tags: list[int]


class ArrayRecord(NamedTuple):
    values: np.ndarray


class FloatRecord(NamedTuple):
    value: float


SAMPLE = Sample(
    name=os.fsdecode(b"caf\xc3\xa9\xff.jpg"),
    image=b"\x00\xff",
    step=-(2**63),
    tags=[1, 254],
    scores=np.float32([[1, 2, 3]]),
    maps=[np.uint8([7, 8])],
)
# The features of `SAMPLE`.
FEATURES = {
    "name": b"caf\xc3\xa9\xff.jpg",
    "image": b"\x00\xff",
    "step": [-(2**63)],
    "tags": [1, 254],
    "scores": SAMPLE.scores.tobytes(),
    "scores/shape": [1, 3],
    "scores/dtype": b"float32",
    "maps": [1],
    "maps/0": b"\x07\x08",
    "maps/0/shape": [2],
    "maps/0/dtype": b"uint8",
}


def build_feature(value):
    if isinstance(value, bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=value))


def encode_with_tensorflow(values):
    features = {name: build_feature(value) for name, value in values.items()}
    example = tf.train.Example(features=tf.train.Features(feature=features))
    return example.SerializeToString(deterministic=True)


def test_field_types_keep_their_order():
    assert list(get_field_types(Sample)) == list(Sample._fields)
    assert get_field_types(TagsRecord) == {"tags": list[int]}


def test_encoding_equals_tensorflows_byte_for_byte():
    assert encode_record(SAMPLE) == encode_with_tensorflow(FEATURES)
    assert encode_record(TagsRecord([])) == encode_with_tensorflow({"tags": []})


def test_tensorflows_example_is_decoded():
    record = decode_record(Sample, encode_with_tensorflow(FEATURES))
    assert isinstance(record, Sample)
    np.testing.assert_equal(record, SAMPLE)


def test_parse_single_example_reads_a_record():
    spec = {
        "tags": tf.io.RaggedFeature(tf.int64),
        "scores": tf.io.FixedLenFeature([], tf.string),
        "scores/shape": tf.io.FixedLenFeature([2], tf.int64),
    }
    features = tf.io.parse_single_example(encode_record(SAMPLE), spec)
    values = tf.io.decode_raw(features["scores"], tf.float32)
    np.testing.assert_array_equal(tf.reshape(values, features["scores/shape"]), SAMPLE.scores)
    assert features["tags"].numpy().tolist() == SAMPLE.tags


@pytest.mark.parametrize(
    "values",
    [
        np.float32(0.5),
        np.zeros((0, 4), np.float16),
        np.array([True, False]),
        np.arange(12).reshape(3, 4).T[::2],
        np.array([np.nan, np.inf, -0.0]),
    ],
    ids=["scalar", "empty", "bool", "strided", "non-finite"],
)
def test_array_round_trip_keeps_dtype_shape_and_values(values):
    (actual,) = decode_record(ArrayRecord, encode_record(ArrayRecord(values)))
    np.testing.assert_array_equal(actual, np.asarray(values), strict=True)
    assert actual.flags.writeable


@pytest.mark.parametrize("dtype", [">i4", ">f2", ">f8"])
def test_big_endian_array_is_encoded_like_a_native_one(dtype):
    values = np.array([1, 256], dtype)
    native_values = values.astype(values.dtype.name)
    payload = encode_record(ArrayRecord(values))
    assert payload == encode_record(ArrayRecord(native_values))
    (actual,) = decode_record(ArrayRecord, payload)
    np.testing.assert_array_equal(actual, native_values, strict=True)


def test_empty_fields_round_trip():
    record = SAMPLE._replace(name="", image=b"", step=0, tags=[], maps=[])
    np.testing.assert_equal(decode_record(Sample, encode_record(record)), record)


def test_undeclared_features_are_ignored():
    example = tf.train.Example.FromString(encode_record(SAMPLE))
    example.features.feature["weight"].float_list.value.append(0.5)
    assert decode_record(TagsRecord, example.SerializeToString()) == TagsRecord([1, 254])


@pytest.mark.parametrize("name", FEATURES)
def test_missing_feature_is_named(name):
    features = {key: value for key, value in FEATURES.items() if key != name}
    with pytest.raises(ValueError, match=f"no feature '{name}'"):
        decode_record(Sample, encode_with_tensorflow(features))


@pytest.mark.parametrize(
    "changes",
    [
        {"image": [1]},
        {"step": b"1"},
        {"scores/dtype": b"unknown"},
        {"scores/dtype": b"object"},
        {"scores/dtype": b"(,)f4"},
        {"scores/shape": [2, 3]},
        {"maps": [2**62]},
    ],
    ids=str,
)
def test_inconsistent_feature_raises_value_error(changes):
    with pytest.raises(ValueError):
        decode_record(Sample, encode_with_tensorflow(FEATURES | changes))


def test_every_truncation_raises_value_error():
    payload = encode_record(SAMPLE)
    for size in range(len(payload)):
        with pytest.raises(ValueError):
            decode_record(Sample, payload[:size])


def test_flipped_bit_raises_nothing_but_value_error():
    """An Example has no checksum, so many flips give another valid record."""
    payload = encode_record(SAMPLE)
    for bit_index in range(8 * len(payload)):
        corrupted = bytearray(payload)
        corrupted[bit_index // 8] ^= 1 << (bit_index % 8)
        with contextlib.suppress(ValueError):
            decode_record(Sample, bytes(corrupted))


def test_unsupported_field_type_is_named():
    with pytest.raises(TypeError, match="'value' has the unsupported type"):
        encode_record(FloatRecord(0.5))
