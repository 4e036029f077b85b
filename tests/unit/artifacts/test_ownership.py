import errno
import itertools
from pathlib import Path

import pytest

from tests.support.files import read_files, write_file
from wsseg_tf.artifacts.journal import JOURNAL_FILE
from wsseg_tf.artifacts.ownership import OwnedFiles
from wsseg_tf.core.errors import OutputExistsError, StorageError

NAMES = ["a", "manifest", "z"]


def publish_files(directory, content):
    with OwnedFiles(directory).stage_files(marker_path=directory / "manifest") as staging_directory:
        for name in NAMES:
            write_file(staging_directory / name, content)


def test_marker_is_never_present_beside_incomplete_files(tmp_path, monkeypatch):
    snapshots = []
    original_rename = Path.rename

    def rename_and_record(source, target):
        original_rename(source, target)
        snapshots.append({path.name: path.read_text() for path in tmp_path.glob("[!.]*")})

    publish_files(tmp_path, "old")
    monkeypatch.setattr(Path, "rename", rename_and_record)
    publish_files(tmp_path, "new")
    assert len(snapshots) == 6
    assert all("manifest" not in snapshot for snapshot in snapshots[:-1])
    assert snapshots[-1] == dict.fromkeys(NAMES, "new")


def test_journal_does_not_depend_on_earlier_versions(tmp_path):
    publish_files(tmp_path / "twice", "old")
    for name in ("once", "twice"):
        publish_files(tmp_path / name, "new")
    assert read_files(tmp_path / "twice") == read_files(tmp_path / "once")


def test_killed_writer_leaves_its_files_replaceable(tmp_path):
    """It has not compacted the journal, whose last entry is truncated."""
    OwnedFiles(tmp_path).write_file(tmp_path / "a", b"old")
    with (tmp_path / JOURNAL_FILE).open("a") as file:
        file.write('\n0123 "z')
    publish_files(tmp_path, "new")
    publish_files(tmp_path, "newer")
    assert (tmp_path / "a").read_text() == "newer"


@pytest.mark.parametrize("create_entry", [Path.touch, Path.mkdir, lambda p: p.symlink_to("a")])
def test_unlisted_entry_stops_publishing_before_any_change(tmp_path, create_entry):
    create_entry(tmp_path / "z")
    with pytest.raises(OutputExistsError):
        publish_files(tmp_path, "new")
    assert [path.name for path in tmp_path.iterdir()] == ["z"]


def test_journal_that_links_outside_is_not_written(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / JOURNAL_FILE).symlink_to(tmp_path / "outside")
    with pytest.raises(StorageError, match="leads out"):
        publish_files(tmp_path / "out", "new")
    assert not (tmp_path / "outside").exists()


def test_full_disk_error_names_the_output_directory(tmp_path):
    with pytest.raises(OSError, match="No space") as error, OwnedFiles(tmp_path).stage_files():
        raise OSError(errno.ENOSPC, "No space left on device", "the file being read")
    assert error.value.filename == str(tmp_path)


@pytest.mark.parametrize("is_renamed", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("rename_index", range(2 * len(NAMES)))
def test_interrupt_at_any_rename_restores_the_old_files(
    tmp_path, monkeypatch, rename_index, is_renamed
):
    """The old files move out, and then the new ones move in."""
    rename_indices = itertools.count()
    original_rename = Path.rename

    def rename_or_interrupt(source, target):
        is_interrupted = next(rename_indices) == rename_index
        if is_renamed or not is_interrupted:
            original_rename(source, target)
        if is_interrupted:
            raise KeyboardInterrupt

    publish_files(tmp_path, "old")
    monkeypatch.setattr(Path, "rename", rename_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        publish_files(tmp_path, "new")
    assert {path.name for path in tmp_path.iterdir()} == {*NAMES, JOURNAL_FILE}
    assert [(tmp_path / name).read_text() for name in NAMES] == ["old"] * len(NAMES)
