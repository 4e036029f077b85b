import pytest

from tests.support.files import write_file
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.discovery import read_images


def test_read_images_counts_the_files_in_unsupported_formats(tmp_path):
    for name in "a.jp2 b.PGM c.heic d.dcm x/e.DCM f.nii.gz .g.dcm notes.txt".split():
        write_file(tmp_path / name, "")
    dataset = read_images(tmp_path)
    assert [image.name for image in dataset.images] == ["a.jp2", "b.PGM", "c.heic"]
    (note,) = dataset.notes
    assert note.startswith("3 of the image files")
    assert "2 .dcm, 1 .nii.gz" in note


def test_read_images_names_the_format_if_no_file_is_supported(tmp_path):
    write_file(tmp_path / "a.cr3", "")
    with pytest.raises(DatasetError, match=r"no images.*1 \.cr3"):
        read_images(tmp_path)
