import os

import pytest

from tests.support.files import read_files, write_file
from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.core.files import (
    PARTIAL_NAME,
    make_partial_path,
    replace_atomically,
    stage_outputs,
    write_atomically,
)


def test_partial_paths_are_unique_and_recognizable(tmp_path):
    path = make_partial_path(tmp_path)
    assert path.parent == tmp_path
    assert PARTIAL_NAME.fullmatch(path.name)
    assert path != make_partial_path(tmp_path)


def test_replace_atomically_keeps_the_old_file_until_the_block_ends(tmp_path):
    path = write_file(tmp_path / "file", "old")
    with replace_atomically(path) as partial:
        partial.write_text("new")
        assert path.read_text() == "old"
    assert read_files(tmp_path) == {"file": b"new"}


def test_failed_write_keeps_the_old_file(tmp_path):
    path = write_file(tmp_path / "file", "old")
    with pytest.raises(OSError, match="full"), replace_atomically(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert read_files(tmp_path) == {"file": b"old"}


@pytest.mark.parametrize(
    ("content", "expected"), [(b"\xff", b"\xff"), ("é", b"\xc3\xa9"), ("a\udcff", b"a?")]
)
def test_write_atomically_creates_the_directory_and_encodes_text(tmp_path, content, expected):
    write_atomically(tmp_path / "a" / "b" / "file", content)
    assert read_files(tmp_path) == {"a/b/file": expected}


def test_stage_outputs_publishes_at_the_end_and_keeps_other_entries(tmp_path):
    write_file(tmp_path / "other", "kept")
    with stage_outputs(tmp_path) as staging_directory:
        write_file(staging_directory / "file", "1")
        write_file(staging_directory / "masks" / "a", "2")
        assert not (tmp_path / "file").exists()
    assert read_files(tmp_path) == {"other": b"kept", "file": b"1", "masks/a": b"2"}
    assert not staging_directory.exists()


def test_stage_outputs_creates_the_destination(tmp_path):
    with stage_outputs(tmp_path / "a" / "b") as staging_directory:
        write_file(staging_directory / "file", "1")
    assert read_files(tmp_path) == {"a/b/file": b"1"}


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_failed_staging_changes_nothing(tmp_path, error_type):
    write_file(tmp_path / "file", "old")
    with pytest.raises(error_type), stage_outputs(tmp_path, overwrite=True) as staging_directory:
        write_file(staging_directory / "file", "new")
        raise error_type
    assert os.listdir(tmp_path) == ["file"]
    assert (tmp_path / "file").read_text() == "old"


def test_stage_outputs_publishes_nothing_if_one_entry_exists(tmp_path):
    write_file(tmp_path / "b", "old")
    with pytest.raises(OutputExistsError, match="b exists"), stage_outputs(tmp_path) as staging:
        write_file(staging / "a", "new")
        write_file(staging / "b", "new")
    assert read_files(tmp_path) == {"b": b"old"}


def test_dangling_symlink_counts_as_an_existing_entry(tmp_path):
    (tmp_path / "file").symlink_to(tmp_path / "absent")
    with pytest.raises(OutputExistsError), stage_outputs(tmp_path) as staging_directory:
        write_file(staging_directory / "file", "new")


def test_overwrite_replaces_whole_entries_and_does_not_follow_symlinks(tmp_path):
    directory = tmp_path / "out"
    write_file(directory / "masks" / "stale", "old")
    write_file(tmp_path / "outside" / "file", "kept")
    (directory / "link").symlink_to(tmp_path / "outside")
    with stage_outputs(directory, overwrite=True) as staging_directory:
        write_file(staging_directory / "masks" / "a", "new")
        write_file(staging_directory / "link", "new")
    expected = {"out/masks/a": b"new", "out/link": b"new", "outside/file": b"kept"}
    assert read_files(tmp_path) == expected
