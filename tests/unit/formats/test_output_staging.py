import errno
import os

import pytest

from tests.support.files import read_files, write_file
from wsseg_tf.core.errors import OutputExistsError
from wsseg_tf.core.files import make_partial_path
from wsseg_tf.core.locks import is_locked
from wsseg_tf.formats.output_staging import stage_new_entries, stage_new_file


@pytest.fixture(autouse=True, params=["with hard links", "without hard links"])
def select_file_system(request, monkeypatch):
    def refuse_link(source, target):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "without hard links":
        monkeypatch.setattr(os, "link", refuse_link)


def test_file_created_in_the_meantime_is_not_replaced(tmp_path):
    with pytest.raises(OutputExistsError), stage_new_file(tmp_path / "out") as staged_path:
        staged_path.write_text("new")
        write_file(tmp_path / "out", "user")
    assert read_files(tmp_path) == {"out": b"user"}


@pytest.mark.parametrize("user_file", ["c.txt", "d/user.txt", "d"])
def test_entry_created_in_the_meantime_rolls_back_the_others(tmp_path, user_file):
    with pytest.raises(OutputExistsError), stage_new_entries(tmp_path) as directory:
        for name in ("a.txt", "b/new.txt", "c.txt", "d/new.txt"):
            write_file(directory / name, "new")
        write_file(tmp_path / user_file, "user")
    assert read_files(tmp_path) == {user_file: b"user"}


def test_live_conversion_and_partial_files_of_other_commands_are_not_touched(tmp_path):
    other_file = write_file(make_partial_path(tmp_path), "other")
    other_entry = write_file(make_partial_path(tmp_path) / "entry", "other")
    with stage_new_file(tmp_path / "first") as first_path:
        first_path.write_text("1")
        assert not is_locked(tmp_path)
        with stage_new_file(tmp_path / "second") as second_path:
            second_path.write_text("2")
    assert set(tmp_path.iterdir()) == {
        other_file,
        other_entry.parent,
        tmp_path / "first",
        tmp_path / "second",
    }
    assert (tmp_path / "first").read_text() == "1"
