"""Typed records, serialized as `tf.train.Example` without importing TensorFlow.

A record is a `NamedTuple`, and its annotations decide how each field is stored:

    bytes, str          One bytes feature. Strings are encoded as file names are.
    int, list[int]      One int64 feature.
    np.ndarray          The raw values, with the features `NAME/shape` and `NAME/dtype`.
    list[np.ndarray]    The length, with the arrays under `NAME/0`, `NAME/1` and so on.
"""

import functools
import os
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory, text_format

Record = TypeVar("Record", bound=NamedTuple)

SHAPE_SUFFIX = "/shape"
_DTYPE_SUFFIX = "/dtype"

# The part of TensorFlow's example.proto and feature.proto that records use.
_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type {
  name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "FeatureEntry" }
  nested_type {
    name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: "Feature" }
  }
}
message_type {
  name: "Feature"
  field { name: "bytes_list" number: 1 type_name: "BytesList" }
  field { name: "int64_list" number: 3 type_name: "Int64List" }
}
message_type {
  name: "BytesList" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES }
}
message_type {
  name: "Int64List" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 }
}
"""
_Example = message_factory.GetMessages(
    [text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())],
    descriptor_pool.DescriptorPool(),
)["Example"]


@functools.cache
def get_field_types(record_type: type) -> Mapping[str, object]:
    """Returns the annotation of each field of `record_type`, in order."""
    return typing.get_type_hints(record_type)


def encode_record(record: NamedTuple) -> bytes:
    """Returns `record` as a serialized `tf.train.Example`. Equal records give equal bytes."""
    example = _Example()
    for name, field_type in get_field_types(type(record)).items():
        _encode_field(example.features.feature, name, field_type, getattr(record, name))
    payload: bytes = example.SerializeToString(deterministic=True)
    return payload


def decode_record(record_type: type[Record], payload: bytes) -> Record:
    """Returns the fields that `record_type` declares. The payload may hold others too.

    Raises:
        ValueError: If the payload is not an Example with those fields.
    """
    try:
        features = _Example.FromString(payload).features.feature
        values = [
            _decode_field(features, name, field_type)
            for name, field_type in get_field_types(record_type).items()
        ]
    except (message.DecodeError, IndexError, TypeError, SyntaxError) as error:
        raise ValueError(f"the payload is not a {record_type.__name__}") from error
    return record_type._make(values)


def _encode_field(features: Any, name: str, field_type: object, value: Any) -> None:
    if field_type is bytes or field_type is str:
        features[name].bytes_list.value.append(os.fsencode(value))
    elif field_type is int:
        features[name].int64_list.value.append(value)
    elif field_type == list[int]:
        features[name].int64_list.SetInParent()
        features[name].int64_list.value.extend(value)
    elif field_type is np.ndarray:
        array = np.asarray(value)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        _encode_field(features, name, bytes, array.tobytes())
        _encode_field(features, name + SHAPE_SUFFIX, list[int], array.shape)
        _encode_field(features, name + _DTYPE_SUFFIX, str, array.dtype.name)
    elif field_type == list[np.ndarray]:
        _encode_field(features, name, int, len(value))
        for index, array in enumerate(value):
            _encode_field(features, f"{name}/{index}", np.ndarray, array)
    else:
        raise TypeError(f"The field '{name}' has the unsupported type {field_type}.")


def _decode_field(features: Any, name: str, field_type: object) -> Any:
    if name not in features:
        raise ValueError(f"the payload has no feature '{name}'")
    if field_type is bytes:
        return features[name].bytes_list.value[0]
    if field_type is str:
        return os.fsdecode(features[name].bytes_list.value[0])
    if field_type is int:
        return features[name].int64_list.value[0]
    if field_type == list[int]:
        return list(features[name].int64_list.value)
    if field_type is np.ndarray:
        dtype = _decode_field(features, name + _DTYPE_SUFFIX, str)
        shape = _decode_field(features, name + SHAPE_SUFFIX, list[int])
        return np.frombuffer(_decode_field(features, name, bytes), dtype).reshape(shape).copy()
    length = _decode_field(features, name, int)
    return [_decode_field(features, f"{name}/{index}", np.ndarray) for index in range(length)]
