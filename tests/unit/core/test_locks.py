import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.files import read_files, write_file
from wsseg_tf.core import locks
from wsseg_tf.core.errors import ParameterError, StorageError
from wsseg_tf.core.files import WORK_DIRECTORY_NAME, make_partial_path
from wsseg_tf.core.locations import parse_location
from wsseg_tf.core.locks import is_locked, lock_exclusive, lock_shared

# Locks a directory, reports that, and waits.
LOCK_HOLDER_SCRIPT = """
import pathlib, sys
from wsseg_tf.core.locks import lock_exclusive
with lock_exclusive(pathlib.Path(sys.argv[1])):
    print("locked", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def shorten_lock_timeout(monkeypatch):
    monkeypatch.setattr(locks, "_LOCK_TIMEOUT_SECONDS", 0.01)


def write_partial_file(directory):
    return write_file(make_partial_path(directory), "half")


def test_exclusive_lock_rejects_a_second_writer(tmp_path):
    with lock_exclusive(tmp_path):
        with pytest.raises(StorageError, match="Another"), lock_exclusive(tmp_path):
            pass
        assert is_locked(tmp_path)
    assert not os.listdir(tmp_path)
    assert not is_locked(tmp_path)


def test_exclusive_lock_is_released_after_an_error(tmp_path):
    with pytest.raises(KeyboardInterrupt), lock_exclusive(tmp_path):
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


def test_new_directory_is_removed_only_if_it_stays_empty(tmp_path):
    with lock_exclusive(tmp_path / "empty"):
        assert (tmp_path / "empty").is_dir()
    with lock_exclusive(tmp_path / "used"):
        write_file(tmp_path / "used" / "file", "")
    assert os.listdir(tmp_path) == ["used"]


def test_created_parent_directories_are_removed_and_existing_ones_are_kept(tmp_path):
    (tmp_path / "existing").mkdir()
    with pytest.raises(KeyboardInterrupt), lock_exclusive(tmp_path / "existing" / "a" / "b" / "c"):
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == [tmp_path / "existing"]


def test_created_parent_directory_is_kept_if_it_has_other_entries(tmp_path):
    with lock_exclusive(tmp_path / "a" / "b" / "c"):
        write_file(tmp_path / "a" / "file", "")
    assert os.listdir(tmp_path / "a") == ["file"]


def test_next_holder_deletes_the_partial_files_of_a_killed_process(tmp_path):
    command = [sys.executable, "-c", LOCK_HOLDER_SCRIPT, tmp_path]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]
    ) as holder:
        assert holder.stdout.readline().strip() == b"locked"
        assert is_locked(tmp_path)
        holder.kill()
    write_partial_file(tmp_path / "masks")
    write_file(make_partial_path(tmp_path) / "staged", "half")
    write_file(tmp_path / ".mine.partial", "kept")
    with lock_exclusive(tmp_path):
        pass
    assert read_files(tmp_path) == {".mine.partial": b"kept"}


def test_cleanup_skips_a_subdirectory_that_another_process_has_locked(tmp_path):
    write_file(tmp_path / ".wsseg.lock", "")
    with lock_exclusive(tmp_path / "other"):
        partial = write_partial_file(tmp_path / "other" / "masks")
        with lock_exclusive(tmp_path):
            assert partial.exists()


def test_cleanup_does_not_follow_a_symlink(tmp_path):
    outside_file = write_partial_file(tmp_path / "outside")
    write_file(tmp_path / "out" / ".wsseg.lock", "")
    make_partial_path(tmp_path / "out").symlink_to(tmp_path / "outside")
    (tmp_path / "out" / "link").symlink_to(tmp_path / "outside")
    with lock_exclusive(tmp_path / "out"):
        pass
    assert os.listdir(tmp_path / "out") == ["link"]
    assert outside_file.exists()


@pytest.mark.parametrize("name", [".wsseg.lock", WORK_DIRECTORY_NAME])
def test_exclusive_lock_rejects_a_symlink_that_leads_outside(tmp_path, name):
    outside_file = write_file(tmp_path / "outside", "kept")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).symlink_to(outside_file)
    with pytest.raises(StorageError, match="leads out of"), lock_exclusive(tmp_path / "out"):
        pass
    assert outside_file.read_text() == "kept"


@pytest.mark.parametrize("lock", [lock_exclusive, lock_shared])
def test_a_file_cannot_be_locked(tmp_path, lock):
    path = write_file(tmp_path / "file", "kept")
    with pytest.raises(StorageError, match="it is a file"), lock(path):
        pass
    assert path.read_text() == "kept"


def test_url_is_rejected_as_output_and_not_locked_as_shared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = parse_location("ram://bucket/a")
    with pytest.raises(ParameterError, match="`out` must be local"), lock_exclusive(url):
        pass
    with lock_shared(url):
        assert not os.listdir(tmp_path)


def test_shared_lock_deletes_partial_files_only_without_other_holders(tmp_path):
    with lock_shared(tmp_path):
        partial = write_partial_file(tmp_path)
        user_file = write_file(tmp_path / ".mine.partial", "half")
        with lock_shared(tmp_path):
            assert partial.exists()
    with lock_shared(tmp_path):
        pass
    assert list(tmp_path.iterdir()) == [user_file]


def test_is_locked_deletes_stale_locks_but_not_similar_files(tmp_path):
    write_file(tmp_path / f".wsseg-{'0' * 32}.lock", "")
    write_file(tmp_path / ".wsseg-mine.lock", "kept")
    assert not is_locked(tmp_path)
    assert read_files(tmp_path) == {".wsseg-mine.lock": b"kept"}
