import pytest

from tests.support.stages import ListSource
from wsseg_tf.execution.sources import AbsentSource, read_all, zip_sources

NUMBERS = ListSource([1, 2], [3])
LETTERS = ListSource(["a", "b"], ["c"])


def test_zipped_source_reads_pairs_in_the_requested_shard_order():
    source = zip_sources(NUMBERS, LETTERS)
    assert source.sizes == [2, 1]
    assert list(source.read(iter([1, 0]))) == [(3, "c"), (1, "a"), (2, "b")]


def test_nested_zipped_sources_give_nested_tuples():
    source = zip_sources(zip_sources(NUMBERS, LETTERS), AbsentSource(NUMBERS.sizes))
    assert list(read_all(source)) == [((1, "a"), None), ((2, "b"), None), ((3, "c"), None)]


def test_zipped_fingerprint_depends_on_its_own_shard_of_each_source_and_on_their_order():
    first, second = zip_sources(NUMBERS, LETTERS).fingerprints
    changed = zip_sources(NUMBERS, ListSource(["a", "b"], ["d"])).fingerprints
    assert changed[0] == first
    assert changed[1] != second
    assert {first, second}.isdisjoint(zip_sources(LETTERS, NUMBERS).fingerprints)


def test_zipping_unequal_shard_counts_raises():
    with pytest.raises(ValueError):
        _ = zip_sources(NUMBERS, ListSource([1, 2, 3])).fingerprints


def test_zipping_unequal_item_counts_raises():
    with pytest.raises(ValueError):
        list(read_all(zip_sources(NUMBERS, ListSource([1], [2]))))


def test_absent_source_yields_none_per_item_of_the_requested_shards():
    assert list(AbsentSource([2, 1, 4]).read([2, 1])) == [None] * 5


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("source", [zip_sources(NUMBERS, LETTERS), AbsentSource([2, 1])])
def test_select_shard_keeps_its_fingerprint_size_and_items(source, index):
    selected = source.select_shard(index)
    assert selected.fingerprints == [source.fingerprints[index]]
    assert selected.sizes == [source.sizes[index]]
    assert list(read_all(selected)) == list(source.read([index]))
