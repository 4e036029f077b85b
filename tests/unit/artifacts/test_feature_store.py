import logging
import os
import shutil
import types

import pytest

from tests.support.files import write_file
from wsseg_tf.artifacts.feature_store import FeatureStore
from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.locations import parse_location
from wsseg_tf.core.locks import is_locked

ENTRY_BYTES = 10


def write_old_file(path, last_use=0):
    write_file(path, bytes(ENTRY_BYTES))
    os.utime(path, (last_use, last_use))
    return path


@pytest.fixture
def entries(tmp_path):
    """Three entries, least recently used first. That is not the order of their names."""
    return [
        write_old_file(tmp_path / f"{digit * 32}.tfrecord", last_use)
        for last_use, digit in enumerate("bca", start=1)
    ]


def find_existing(paths):
    return [path for path in paths if path.exists()]


@pytest.mark.parametrize(("max_bytes", "kept_count"), [(30, 3), (29, 2), (20, 2), (19, 1), (0, 0)])
def test_least_recently_used_entries_are_evicted_first(tmp_path, entries, max_bytes, kept_count):
    FeatureStore(tmp_path, max_bytes).evict_entries()
    assert find_existing(entries) == entries[3 - kept_count :]


def test_marked_entry_is_evicted_last(tmp_path, entries):
    store = FeatureStore(tmp_path, ENTRY_BYTES)
    store.mark_used([tmp_path / "absent", entries[0]])
    store.evict_entries()
    assert list(tmp_path.iterdir()) == [entries[0]]


def test_nothing_is_evicted_until_the_last_user_closes_the_store(tmp_path, entries):
    store = FeatureStore(tmp_path, max_bytes=0)
    with store.open():
        with FeatureStore(tmp_path, max_bytes=0).open():
            pass
        store.evict_entries()
        assert find_existing(entries) == entries
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_nothing_is_evicted_after_a_failure(tmp_path, entries, error_type):
    with pytest.raises(error_type), FeatureStore(tmp_path, max_bytes=0).open():
        raise error_type
    assert find_existing(entries) == entries
    assert not is_locked(tmp_path)


def test_entry_that_is_marked_during_eviction_is_kept(tmp_path, entries, monkeypatch):
    """Another command opens the store after the entries have been listed."""
    list_entries = FeatureStore._list_entries

    def list_and_mark_entries(store):
        yield from list_entries(store)
        store.mark_used(entries[:1])

    monkeypatch.setattr(FeatureStore, "_list_entries", list_and_mark_entries)
    FeatureStore(tmp_path, 2 * ENTRY_BYTES).evict_entries()
    assert find_existing(entries) == [entries[0], entries[2]]


@pytest.mark.parametrize(("max_bytes", "kept_count"), [(30, 3), (0, 0)])
def test_users_files_are_neither_counted_nor_evicted(tmp_path, entries, max_bytes, kept_count):
    digest = "0" * 32
    names = ["train.tfrecord", f"{digest}.txt", f"{digest}.tfrecord.bak", f"sub/{digest}.tfrecord"]
    user_files = [write_old_file(tmp_path / name) for name in names]
    FeatureStore(tmp_path, max_bytes).evict_entries()
    assert find_existing(user_files) == user_files
    assert len(find_existing(entries)) == kept_count


def test_size_files_of_the_first_release_are_evicted(tmp_path):
    path = write_old_file(tmp_path / f"{'0' * 32}.size")
    FeatureStore(tmp_path, max_bytes=0).evict_entries()
    assert not path.exists()


def test_capacity_check_compares_only_new_bytes_with_the_free_space(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=10**9))
    store = FeatureStore(tmp_path, max_bytes=10**10)
    store.check_capacity(total_bytes=5 * 10**9, new_bytes=10**9)
    with pytest.raises(StorageError, match=r"about 2\.00 GB .* 1\.00 GB are free"):
        store.check_capacity(total_bytes=5 * 10**9, new_bytes=2 * 10**9)


@pytest.mark.parametrize(("total_bytes", "is_expected"), [(100, False), (101, True)])
def test_features_above_the_limit_give_a_warning(tmp_path, caplog, total_bytes, is_expected):
    with caplog.at_level(logging.WARNING):
        FeatureStore(tmp_path, max_bytes=100).check_capacity(total_bytes, new_bytes=0)
    assert ("raise WSSEG_CACHE_LIMIT_GB" in caplog.text) == is_expected


def test_store_at_a_url_has_no_limit_and_writes_no_local_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = FeatureStore(parse_location("ram://cache/features"), max_bytes=0)
    with store.open():
        store.mark_used([store.directory / "entry"])
        store.check_capacity(total_bytes=2**70, new_bytes=2**70)
    assert not os.listdir(tmp_path)
