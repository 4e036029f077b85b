import shutil

import pytest

from tests.support.archives import (
    EXPECTED_PROPOSALS,
    MCG_MAIN_ARCHIVE,
    MCG_SEGMENTATION_ARCHIVE,
    SBD_ARCHIVE,
    TRAIN_AUG_IDS,
    VOC_ARCHIVE,
    encode_lines,
    list_names,
    read_proposals,
)
from tests.support.files import write_file
from wsseg_tf.core.locks import lock_exclusive


def test_output_layout(run_data_prep, output_directory):
    output = run_data_prep()
    assert "4 images in train_aug, 3 in val" in output.out
    assert "Downloading" in output.err
    assert "Extracting" in output.err
    assert "Downloading" not in output.out
    assert list_names(output_directory) == ["MCG", "VOC2012", "archives"]
    split_path = output_directory / "VOC2012/ImageSets/Segmentation/train_aug.txt"
    assert split_path.read_bytes() == encode_lines(TRAIN_AUG_IDS)
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS


def test_second_run_needs_no_archive(run_data_prep, server, output_directory):
    first_output = run_data_prep()
    shutil.rmtree(output_directory / "archives")
    server.files.clear()
    assert run_data_prep() == (first_output.out, "")


def test_only_missing_archives_are_downloaded(run_data_prep, server, output_directory, tmp_path):
    user_directory = tmp_path / "user"
    for name in (VOC_ARCHIVE, MCG_MAIN_ARCHIVE):
        write_file(user_directory / name, server.files[name])
    run_data_prep(f"--archives={user_directory}", f"--mirror={server.url}/mirror/")
    assert server.requests == [
        (f"/mirror/{SBD_ARCHIVE}", 0),
        (f"/mirror/{MCG_SEGMENTATION_ARCHIVE}", 0),
    ]
    assert list_names(user_directory) == [MCG_MAIN_ARCHIVE, VOC_ARCHIVE]
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS


@pytest.mark.parametrize("name", ["VOC2012", "MCG"])
def test_existing_directory_is_not_modified(run_data_prep, output_directory, name):
    write_file(output_directory / name / "notes.txt", "user data")
    message = run_data_prep(status=2).err
    assert f"{output_directory / name} exists" in message
    assert "choose another --out" in message
    assert list_names(output_directory / name) == ["notes.txt"]


def test_locked_output_directory_is_rejected(run_data_prep, output_directory):
    with lock_exclusive(output_directory):
        assert "is writing to" in run_data_prep(status=2).err


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--archives=no-such-directory", "no-such-directory is not one"),
        ("--mirror=no-scheme", "Cannot download no-scheme/"),
        ("--miror=x", "Did you mean '--mirror'?"),
    ],
)
def test_invalid_argument_leaves_no_output(run_data_prep, output_directory, argument, message):
    assert message in run_data_prep(argument, status=2).err
    assert not output_directory.exists()
