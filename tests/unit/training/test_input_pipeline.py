from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from tests.support.stages import IntRecord, ListSource, corrupt_last_payload, store_shards
from wsseg_tf.core.errors import ArtifactError, StorageError
from wsseg_tf.execution.sources import zip_sources
from wsseg_tf.training.input_pipeline import repeat_records, stream_records, translate_read_errors


class ArrayRecord(NamedTuple):
    values: np.ndarray
    tags: list[int]


class TextRecord(NamedTuple):
    name: str


class RepeatedTarget(NamedTuple):
    repeat_count: int


def store_values(directory, *shards):
    return store_shards(directory, *(list(map(IntRecord, values)) for values in shards))


def take_elements(source, count, seed=0):
    return list(stream_records(source, seed).take(count).as_numpy_iterator())


def test_zipped_records_stay_aligned_and_occur_once_per_epoch(tmp_path):
    numbers = store_values(tmp_path, [1, 2], [3, 4], [5])
    squares = store_values(tmp_path, [1, 4], [9, 16], [25])
    elements = take_elements(zip_sources(numbers, squares), 10)
    pairs = [(number.value, square.value) for number, square in elements]
    assert sorted(pairs[:5]) == sorted(pairs[5:]) == [(n, n * n) for n in range(1, 6)]


def test_nested_sources_keep_their_structure_with_any_number_of_files_per_shard(tmp_path):
    features = store_values(tmp_path / "café, 1", [1], [2], [3]).regroup([2, 1])
    proposals = store_values(tmp_path, [10, 20], [30])
    targets = store_shards(tmp_path, [RepeatedTarget(4), RepeatedTarget(5)], [RepeatedTarget(6)])
    elements = take_elements(zip_sources(zip_sources(features, proposals), targets), 3)
    assert sorted(elements) == [(((n,), (10 * n,)), (n + 3,)) for n in (1, 2, 3)]
    (feature, _), target = elements[0]
    assert isinstance(feature, IntRecord)
    assert isinstance(target, RepeatedTarget)


def test_shard_order_depends_on_the_seed_and_the_epoch(tmp_path):
    source = store_values(tmp_path, *([value] for value in range(10)))
    elements = take_elements(source, 20)
    assert elements[:10] != elements[10:]
    assert take_elements(source, 20) == elements
    assert take_elements(source, 20, seed=1) != elements


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64"]
)
def test_arrays_keep_their_dtype_and_varying_shapes_including_empty(tmp_path, dtype):
    records = [
        ArrayRecord(np.zeros((0, 4), dtype), []),
        ArrayRecord(np.arange(-3, 3).reshape(2, 3).astype(dtype), [1, 254]),
        ArrayRecord(np.ones((1, 1), dtype), [2]),
    ]
    elements = take_elements(store_shards(tmp_path, records), 3)
    for actual, expected in zip(elements, records, strict=True):
        np.testing.assert_array_equal(actual.values, expected.values, strict=True)
        assert actual.tags.tolist() == expected.tags


@pytest.mark.parametrize("shape", [(2, 1, 3), ()])
def test_array_rank_is_static(tmp_path, shape):
    source = store_shards(tmp_path, [ArrayRecord(np.ones(shape, np.float32), [])])
    assert stream_records(source, seed=0).element_spec.values == tf.TensorSpec([None] * len(shape))


def test_unsupported_field_type_is_named(tmp_path):
    with pytest.raises(TypeError, match=r"'name' .* cannot be streamed"):
        stream_records(store_shards(tmp_path, [TextRecord("a")]), seed=0)


def test_source_that_is_not_stored_is_rejected(tmp_path):
    with pytest.raises(TypeError, match="not a ListSource"):
        stream_records(zip_sources(store_values(tmp_path, [1]), ListSource([1])), seed=0)


def test_corrupt_file_is_named_and_deleted(tmp_path):
    targets = store_values(tmp_path, [10], [20, 30])
    source = zip_sources(store_values(tmp_path, [1], [2, 3]), targets)
    corrupt_last_payload(targets.paths[1])
    message = f"{targets.paths[1].name} is corrupt"
    with pytest.raises(ArtifactError, match=message), translate_read_errors(source):
        take_elements(source, 3)
    assert targets.find_incomplete() == [1]


def test_missing_file_raises_storage_error(tmp_path):
    source = store_values(tmp_path, [1], [2])
    source.paths[1].unlink()
    with pytest.raises(StorageError, match=source.paths[1].name), translate_read_errors(source):
        take_elements(source, 2)


def test_repeat_records_repeats_each_pair_by_its_count():
    pairs = (IntRecord([7, 8]), RepeatedTarget(np.int64([3, 1])))
    dataset = repeat_records(tf.data.Dataset.from_tensor_slices(pairs))
    assert [features.value for features, _ in dataset.as_numpy_iterator()] == [7, 7, 7, 8]
