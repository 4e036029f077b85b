import gzip
import hashlib
import tarfile

import pytest

from tests.support.archives import (
    EXPECTED_PROPOSALS,
    MCG_MAIN_ARCHIVE,
    SBD_ARCHIVE,
    SBD_TRAIN_IDS,
    SBD_VAL_IDS,
    encode_mcg_archive,
    encode_sbd_archive,
    list_names,
    read_proposals,
)
from tests.support.files import write_file


@pytest.mark.parametrize("is_user_archive", [True, False])
def test_checksum_mismatch_is_rejected(
    run_data_prep, server, output_directory, tmp_path, is_user_archive
):
    valid_content = server.files[SBD_ARCHIVE]
    invalid_content = encode_sbd_archive({"val.txt": b""})
    if is_user_archive:
        path = write_file(tmp_path / SBD_ARCHIVE, invalid_content)
    else:
        path = output_directory / "archives" / SBD_ARCHIVE
        server.files[SBD_ARCHIVE] = invalid_content
    message = run_data_prep(f"--archives={tmp_path}", status=2).err
    assert f"{path} is corrupt" in message
    assert hashlib.md5(valid_content).hexdigest() in message
    assert not (output_directory / "VOC2012").exists()
    path.unlink()
    server.files[SBD_ARCHIVE] = valid_content
    run_data_prep()


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: content.replace(b"proposals of", b"PROPOSALS OF"),
        lambda content: content[: len(content) // 2],
        lambda content: b"<html>Moved</html>",
    ],
    ids=["modified", "truncated", "html"],
)
def test_corruption_is_detected_without_checksum(
    run_data_prep, server, output_directory, tmp_path, corrupt_content
):
    path = write_file(tmp_path / MCG_MAIN_ARCHIVE, corrupt_content(server.files[MCG_MAIN_ARCHIVE]))
    assert f"{path} is corrupt" in run_data_prep(f"--archives={tmp_path}", status=2).err
    assert not (output_directory / "MCG").exists()
    run_data_prep()
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS


def test_path_traversal_in_member_name_is_rejected(run_data_prep, server, tmp_path):
    # Relative to out/.unpacking/<staging>/<archive>/<prefix>, this is in `tmp_path`.
    extra_files = {"../../../../../2008_000006.mat": b"escaped"}
    server.files[MCG_MAIN_ARCHIVE] = encode_mcg_archive(MCG_MAIN_ARCHIVE, [], extra_files)
    assert "outside the destination" in run_data_prep(status=2).err
    assert list_names(tmp_path) == ["out"]


def test_oversized_member_is_rejected_from_header(run_data_prep, server):
    member = tarfile.TarInfo("2008_000006.mat")
    member.size = 10**12
    server.files[MCG_MAIN_ARCHIVE] = gzip.compress(member.tobuf())
    assert "larger than 100 MB" in run_data_prep(status=2).err


def test_symlink_member_is_skipped(run_data_prep, server, output_directory, tmp_path):
    target = write_file(tmp_path / "outside", "unchanged")
    server.files[MCG_MAIN_ARCHIVE] = encode_mcg_archive(
        MCG_MAIN_ARCHIVE, SBD_TRAIN_IDS + SBD_VAL_IDS, {"2008_000006.mat": str(target)}
    )
    run_data_prep()
    assert target.read_text() == "unchanged"
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS
