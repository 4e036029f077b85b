import pytest

from data_prep.download import MEGABYTE, download_file
from tests.support.archives import VOC_ARCHIVE, list_names
from tests.support.files import write_file
from wsseg_tf.core.progress import Progress, report_progress


def test_download_retries_while_it_progresses(run_data_prep, server):
    server.truncated_sizes = [1000, 500]
    run_data_prep()
    assert server.get_offsets(VOC_ARCHIVE) == [0, 1000, 1500]


@pytest.mark.parametrize("supports_range", [True, False])
def test_stalled_download_resumes_in_next_run(
    run_data_prep, server, output_directory, supports_range
):
    server.truncated_sizes = [1000, 0]
    message = run_data_prep(status=2).err
    assert f"Cannot download {server.url}/{VOC_ARCHIVE}" in message
    assert "--mirror or --archives" in message
    assert list_names(output_directory / "archives") == [f"{VOC_ARCHIVE}.part"]
    server.supports_range = supports_range
    run_data_prep()
    assert server.get_offsets(VOC_ARCHIVE) == [0, 1000, 1000]
    assert (output_directory / "archives" / VOC_ARCHIVE).read_bytes() == server.files[VOC_ARCHIVE]


def test_complete_partial_file_is_accepted(run_data_prep, server, output_directory):
    write_file(output_directory / "archives" / f"{VOC_ARCHIVE}.part", server.files[VOC_ARCHIVE])
    run_data_prep()
    assert server.get_offsets(VOC_ARCHIVE) == [len(server.files[VOC_ARCHIVE])]


def test_progress_counts_resumed_bytes_as_cached(server, tmp_path):
    server.files["large.tar"] = bytes(3 * MEGABYTE)
    write_file(tmp_path / "large.tar.part", bytes(MEGABYTE + 1000))
    updates = []
    with report_progress(updates.append):
        download_file(f"{server.url}/large.tar", tmp_path / "large.tar")
    assert updates[-1] == Progress("Downloading large.tar", "MB", total=3, completed=3, cached=1)
