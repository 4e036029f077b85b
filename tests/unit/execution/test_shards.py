import dataclasses
import os
from typing import NamedTuple

import pytest

from tests.support.stages import IntRecord, corrupt_last_payload, read_values, store_shards
from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.execution.shards import Shards, read_records, write_records
from wsseg_tf.execution.sources import read_all


class NamedRecord(NamedTuple):
    name: str
    value: int


@pytest.fixture
def shards(tmp_path):
    """The values 0 to 2, with one file per record."""
    return store_shards(tmp_path, [IntRecord(0)], [IntRecord(1)], [IntRecord(2)])


def test_read_follows_the_requested_shard_order(shards):
    assert list(shards.read([2, 0])) == [IntRecord(2), IntRecord(0)]


def test_view_reads_a_subset_of_the_fields_with_the_same_fingerprints(tmp_path):
    named = store_shards(tmp_path, [NamedRecord("a", 7), NamedRecord("b", 8)])
    view = named.view(IntRecord)
    assert list(read_all(view)) == [IntRecord(7), IntRecord(8)]
    assert view.fingerprints == named.fingerprints


def test_regroup_keeps_the_record_order_and_split_reverts_it(shards):
    grouped = shards.regroup([2, 1])
    assert grouped.sizes == [2, 1]
    assert list(grouped.read([0])) == [IntRecord(0), IntRecord(1)]
    assert read_values(grouped) == [0, 1, 2]
    assert grouped.split() == shards


def test_fingerprint_of_a_shard_depends_on_all_of_its_files_and_their_order(shards):
    first, second, third = shards.paths
    files = [[first], [first, second], [second, first], [first, third]]
    fingerprints = Shards(IntRecord, files, [1, 2, 2, 2]).fingerprints
    assert fingerprints[0] == first.stem
    assert len(set(fingerprints)) == 4


def test_select_shard_keeps_its_fingerprint_size_and_records(shards):
    grouped = shards.regroup([1, 2])
    selected = grouped.select_shard(1)
    assert selected.fingerprints == grouped.fingerprints[1:]
    assert selected.sizes == [2]
    assert read_values(selected) == [1, 2]


def test_missing_and_truncated_shards_are_incomplete(shards):
    assert shards.find_incomplete() == []
    shards.paths[0].unlink()
    shards.paths[2].write_bytes(shards.paths[2].read_bytes()[:-1])
    assert shards.find_incomplete() == [0, 2]


def test_shard_with_too_few_records_is_incomplete(shards):
    assert dataclasses.replace(shards, sizes=[1, 2, 1]).find_incomplete() == [1]


def test_no_shards_are_complete():
    assert Shards(IntRecord, [], []).find_incomplete() == []


def test_interrupted_write_leaves_no_file(tmp_path):
    def generate_records():
        yield IntRecord(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_records(tmp_path / "a.tfrecord", generate_records())
    assert not os.listdir(tmp_path)


def test_reading_a_corrupt_file_raises_and_deletes_it(shards):
    path = shards.paths[1]
    corrupt_last_payload(path)
    with pytest.raises(ArtifactError, match=f"{path.name} is corrupt"):
        list(read_records(path, IntRecord))
    assert shards.find_incomplete() == [1]
