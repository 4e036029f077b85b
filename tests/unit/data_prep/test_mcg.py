from tests.support.archives import (
    EXPECTED_PROPOSALS,
    MCG_MAIN_ARCHIVE,
    MCG_SEGMENTATION_ARCHIVE,
    TRAIN_IDS,
    VOC_ARCHIVE,
    encode_mcg_archive,
    list_names,
    read_proposals,
)
from tests.support.files import write_file


def test_proposals_can_be_added_later(run_data_prep, server, output_directory):
    run_data_prep("--nomcg")
    assert list_names(output_directory) == ["VOC2012", "archives"]
    assert not server.get_offsets(MCG_MAIN_ARCHIVE)
    run_data_prep()
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS
    assert server.get_offsets(VOC_ARCHIVE) == [0]


def test_missing_proposal_file_is_reported(run_data_prep, output_directory, tmp_path):
    content = encode_mcg_archive(MCG_SEGMENTATION_ARCHIVE, TRAIN_IDS)
    write_file(tmp_path / MCG_SEGMENTATION_ARCHIVE, content)
    message = run_data_prep(f"--archives={tmp_path}", status=2).err
    assert "lack 2007_000003.mat." in message
    assert "--nomcg" in message
    assert not (output_directory / "MCG").exists()
    run_data_prep()
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS


def test_resumed_run_reuses_extracted_archive(run_data_prep, server, output_directory):
    content = server.files.pop(MCG_SEGMENTATION_ARCHIVE)
    run_data_prep(status=2)
    server.files[MCG_SEGMENTATION_ARCHIVE] = content
    assert MCG_MAIN_ARCHIVE not in run_data_prep().err
    assert read_proposals(output_directory) == EXPECTED_PROPOSALS
