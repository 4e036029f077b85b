"""Streams stored records through tf.data."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.core.locations import format_location
from wsseg_tf.core.records import SHAPE_SUFFIX, get_field_types
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import Source, ZippedSource, read_all
from wsseg_tf.execution.tensorflow_errors import translate_file_errors

# Joins the file names of a shard into one string. No path contains it.
_PATH_SEPARATOR = "\0"
_INTEGER_LIST = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)


def stream_records(source: Source[Any], seed: int) -> tf.data.Dataset:
    """Returns an endless dataset of the items of `source`, with the shards reshuffled each epoch.

    Args:
        source: `Shards`, or a `ZippedSource` of such sources.
        seed: Of the shuffle.

    Returns:
        Elements with the structure of the source's items. Each record's fields are tensors.
    """
    structure = _unzip_source(source)
    all_shards: list[Shards[Any]] = tf.nest.flatten(structure)
    first_records = [next(read_all(shards)) for shards in all_shards]

    def open_shard(joined_paths: tf.Tensor) -> tf.data.Dataset:
        files = [tf.strings.split(paths, _PATH_SEPARATOR) for paths in tf.unstack(joined_paths)]
        return tf.data.Dataset.zip(tuple(map(tf.data.TFRecordDataset, files)))

    def parse_payloads(*payloads: tf.Tensor) -> Any:
        return tf.nest.pack_sequence_as(
            structure, list(map(_parse_record, first_records, payloads))
        )

    joined_paths = [
        [os.fsencode(_PATH_SEPARATOR.join(map(format_location, paths))) for paths in shards.files]
        for shards in all_shards
    ]
    dataset = tf.data.Dataset.from_tensor_slices(tf.transpose(joined_paths))
    dataset = dataset.shuffle(len(source.sizes), seed=seed).repeat()
    # Closing an autotuned iterator can wait half a minute for the tuner's thread to wake.
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.flat_map(open_shard).map(parse_payloads).with_options(options)


@contextlib.contextmanager
def translate_read_errors(source: Source[Any]) -> Iterator[None]:
    """Makes the errors of iterating over `stream_records` those of reading `source` directly."""
    try:
        with translate_file_errors():
            yield
    except tf.errors.DataLossError as error:
        for _ in read_all(source):  # Raises for the corrupt file, and deletes it.
            pass
        raise ArtifactError(f"A record is corrupt ({error.message}).") from error


def repeat_records(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Oversamples a dataset of (features, target) pairs by each target's `repeat_count`."""

    def repeat_pair(features: NamedTuple, target: Any) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors((features, target)).repeat(target.repeat_count)

    return dataset.flat_map(repeat_pair)


def _unzip_source(source: Source[Any]) -> Any:
    """Returns the `Shards` of `source`, nested in tuples as its items are."""
    if isinstance(source, ZippedSource):
        return tuple(map(_unzip_source, source.sources))
    if not isinstance(source, Shards):
        raise TypeError(f"Only stored records can be streamed, not a {type(source).__name__}.")
    return source


def _parse_record(template: NamedTuple, payload: tf.Tensor) -> NamedTuple:
    """`decode_record` in graph ops. The arrays have the dtypes and ranks of those in `template`."""
    field_types = get_field_types(type(template))
    specs = {}
    for name, field_type in field_types.items():
        if field_type is np.ndarray:
            specs[name] = tf.io.FixedLenFeature([], tf.string)
            specs[name + SHAPE_SUFFIX] = _INTEGER_LIST
        elif field_type is int:
            specs[name] = tf.io.FixedLenFeature([], tf.int64)
        elif field_type == list[int]:
            specs[name] = _INTEGER_LIST
        else:
            raise TypeError(f"The field '{name}' of type {field_type} cannot be streamed.")
    features = tf.io.parse_single_example(payload, specs)
    for name, field_type in field_types.items():
        if field_type is np.ndarray:
            array = getattr(template, name)
            shape = tf.ensure_shape(features[name + SHAPE_SUFFIX], [array.ndim])
            features[name] = tf.reshape(tf.io.decode_raw(features[name], array.dtype), shape)
    return template._make(features[name] for name in field_types)
