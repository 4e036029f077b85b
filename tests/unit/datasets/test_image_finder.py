"""Confinement of the names in a table, and the absence of local paths from its notes."""

import os

import pytest

from tests.support.files import write_file
from tests.support.images import write_noise_images
from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.datasets.image_finder import ImageFinder
from wsseg_tf.datasets.redaction import PathRedactor
from wsseg_tf.datasets.validation import validate_dataset
from wsseg_tf.formats.data_source import DataSource


@pytest.fixture
def root(tmp_path):
    """A dataset's directory, with symlinks to its sibling `private`."""
    write_noise_images(tmp_path, "data/pics/a.jpg", "private/b.jpg", "private/deep/c.jpg")
    (tmp_path / "data" / "link.jpg").symlink_to(tmp_path / "private" / "b.jpg")
    (tmp_path / "data" / "linked").symlink_to(tmp_path / "private" / "deep")
    return tmp_path / "data"


@pytest.mark.parametrize(
    "template",
    [
        "../private/b.jpg",
        r"x\..\..\private\b.jpg",
        "{}/private/b.jpg",
        "linked/../../private/b.jpg",
    ],
)
def test_file_outside_the_root_requires_image_root(root, template):
    query = template.format(root.parent)
    with pytest.raises(DatasetError, match="--image_root") as error:
        ImageFinder(root).find_image(query)
    assert str(root.parent) not in str(error.value)
    name, path = ImageFinder(root.parent / "private", root).find_image(query)
    assert path.is_file()
    assert ".." not in name


@pytest.mark.parametrize("query", ["link.jpg", "LINK", "linked/c.jpg", "/elsewhere/linked/c.jpg"])
def test_symlinks_in_the_root_are_followed(root, query):
    name, path = ImageFinder(root).find_image(query)
    assert path == root / name
    assert path.resolve().is_relative_to(root.parent / "private")


def test_parent_of_a_symlinked_directory_is_not_reachable(root):
    with pytest.raises(DatasetError, match="no such image"):
        ImageFinder(root).find_image("linked/../b.jpg")


def test_root_may_be_a_symlink(root):
    assert ImageFinder(root / "linked").find_image("c")[0] == "c.jpg"


@pytest.mark.parametrize(
    "query",
    [
        "/home/ann/pics/a.jpg",
        r"D:\pics\a.jpg",
        "data/pics/a.jpg",
        "gs://bucket/pics/a.jpg",
        "https://example.invalid/pics/%61.jpg?token=1",
        "/data/local-files/?d=project/pics/a.jpg",
        "/data/upload/3/0a1b2c3d-a.jpg",
    ],
)
def test_path_from_another_machine_is_resolved_inside_the_root(root, query):
    assert ImageFinder(root).find_image(query)[1] == root / "pics" / "a.jpg"


def test_notes_on_skipped_images_have_no_absolute_path(root):
    with write_file(root / "huge.jpg", "").open("wb") as file:
        os.truncate(file.fileno(), IMAGE_LIMIT.max_bytes + 1)
    write_file(root / "corrupt.jpg", "text")
    names = ["a.jpg", "huge.jpg", "corrupt.jpg", "gone.jpg", root / "lost.jpg", "../private/b.jpg"]
    write_file(root / "tags.csv", "image,tags\n" + "".join(f"{name},cat\n" for name in names))
    notes = "\n".join(validate_dataset(DataSource(root).read(), skip_bad=True).notes)
    assert "5 of the images were skipped" in notes
    assert "huge.jpg: larger than" in notes
    assert root.parent.name not in notes


def test_redactor_shortens_paths_in_and_above_a_location(tmp_path):
    redactor = PathRedactor([tmp_path / "data" / "tags.csv"])
    message = f"{tmp_path}/data/a.xml and {tmp_path}/other/b.xml are not in {tmp_path}/data."
    assert redactor.redact_paths(message) == "a.xml and other/b.xml are not in data."
