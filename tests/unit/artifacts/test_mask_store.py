import json

import pytest

from tests.support.files import read_files, read_png_files, write_file
from tests.support.stages import make_validated_image
from wsseg_tf.artifacts.mask_store import MaskStore, mark_as_output
from wsseg_tf.core.errors import ArtifactError, OutputExistsError, StorageError, UserError
from wsseg_tf.datasets.discovery import MASK_MANIFEST_FILE
from wsseg_tf.datasets.shards import MaskRecord

CLASSES = ("background", "cat")
FIRST = make_validated_image("a.jpg", b"first")
SECOND = make_validated_image("sub/b.jpg", b"second")
EDITED_FIRST = make_validated_image("a.jpg", b"edited")
IMAGES = (FIRST, SECOND)


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "masks"


def open_store(directory, images=IMAGES, model_fingerprint="model", **options):
    return MaskStore(directory, model_fingerprint, [image.name for image in images], **options)


def update_masks(directory, images=IMAGES, **options):
    """Writes each outdated image's content as its mask, and returns those images."""
    store = open_store(directory, images, **options)
    outdated_images = store.select_outdated(images)
    records = [MaskRecord(image.name, image.read()) for image in reversed(outdated_images)]
    store.write_masks(CLASSES, outdated_images, records)
    return outdated_images


def test_constructor_writes_nothing(directory):
    assert open_store(directory).get_mask_path("sub/b.jpg") == directory / "sub" / "b.png"
    assert not directory.exists()


def test_write_masks_stores_masks_classes_and_manifest(directory):
    update_masks(directory)
    assert read_png_files(directory) == {"a.png": b"first", "sub/b.png": b"second"}
    assert (directory / "classes.txt").read_text().split() == list(CLASSES)
    assert json.loads((directory / MASK_MANIFEST_FILE).read_text()) == {
        "format": 2,
        "model": "model",
        "masks": {"a.png": FIRST.digest, "sub/b.png": SECOND.digest},
        "sources": {"a.png": "/a.jpg", "sub/b.png": "/sub/b.jpg"},
        "extras": [],
    }


def test_only_edited_images_and_deleted_masks_are_outdated(directory):
    update_masks(directory)
    assert update_masks(directory) == []
    assert update_masks(directory, [EDITED_FIRST, SECOND]) == [EDITED_FIRST]
    (directory / "sub" / "b.png").unlink()
    assert update_masks(directory, [EDITED_FIRST, SECOND]) == [SECOND]


def test_masks_of_earlier_calls_stay_current(directory):
    update_masks(directory, [FIRST])
    update_masks(directory, [SECOND])
    assert update_masks(directory) == []


def test_interrupted_write_leaves_its_masks_owned_and_outdated(directory):
    """The edited image's mask must not count as current once the edit is reverted."""

    def generate_records():
        yield MaskRecord(EDITED_FIRST.name, b"edited")
        yield MaskRecord(SECOND.name, b"second")
        raise KeyboardInterrupt

    update_masks(directory, [FIRST])
    with pytest.raises(KeyboardInterrupt):
        open_store(directory).write_masks(CLASSES, [EDITED_FIRST, SECOND], generate_records())
    assert read_png_files(directory) == {"a.png": b"edited", "sub/b.png": b"second"}
    assert update_masks(directory) == [FIRST, SECOND]


def test_mask_of_an_unreadable_image_is_deleted(directory):
    update_masks(directory)
    open_store(directory).write_masks(CLASSES, [], [], unreadable_names=[FIRST.name])
    assert list(read_png_files(directory)) == ["sub/b.png"]
    assert update_masks(directory) == [FIRST]


def test_another_models_masks_are_rejected(directory):
    update_masks(directory)
    with pytest.raises(OutputExistsError, match=r"another model.*overwrite=True"):
        open_store(directory, model_fingerprint="other")


@pytest.mark.parametrize("model_fingerprint", ["model", "other"])
def test_overwrite_deletes_earlier_masks_and_keeps_users_files(directory, model_fingerprint):
    update_masks(directory)
    write_file(directory / "user.png", "kept")
    options = {"model_fingerprint": model_fingerprint, "overwrite": True}
    files = read_files(directory)
    open_store(directory, [FIRST], **options)
    assert read_files(directory) == files
    assert update_masks(directory, [FIRST], **options) == [FIRST]
    assert read_png_files(directory) == {"a.png": b"first", "user.png": b"kept"}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["classes.txt", "other/image.jpg"])
def test_directory_of_users_images_is_rejected(directory, name, overwrite):
    write_file(directory / name, "")
    with pytest.raises(OutputExistsError, match=f"holds {name}, which wsseg did not write"):
        open_store(directory, overwrite=overwrite)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["sub/b.png", "boxes.json"])
def test_users_file_at_an_output_path_is_rejected(directory, name, overwrite):
    update_masks(directory, [FIRST])
    path = write_file(directory / name, "kept")
    with pytest.raises(OutputExistsError, match=f"(?s)not written by wsseg.*{name}"):
        update_masks(directory, overwrite=overwrite, extra_files=["boxes.json"])
    assert path.read_text() == "kept"


def test_extra_file_is_kept_until_a_mask_changes(directory):
    update_masks(directory, extra_files=["boxes.json"])
    with open_store(directory, extra_files=["boxes.json"]).stage_extra_files() as staging_directory:
        write_file(staging_directory / "boxes.json", "{}")
    path = directory / "boxes.json"
    update_masks(directory)
    assert path.exists()
    update_masks(directory, [EDITED_FIRST])
    assert not path.exists()


def test_symlinked_subdirectory_that_leads_outside_is_rejected(directory, tmp_path):
    update_masks(directory, [FIRST])
    (tmp_path / "outside").mkdir()
    (directory / "sub").symlink_to(tmp_path / "outside")
    with pytest.raises(StorageError, match="leads out of"):
        update_masks(directory)


@pytest.mark.parametrize("changes", [{"masks": {"../a.png": ""}}, {"extras": ["../a.png"]}])
def test_manifest_cannot_name_a_file_outside(directory, tmp_path, changes):
    outside_file = write_file(tmp_path / "a.png", "kept")
    manifest = {"format": 1, "model": "model", "masks": {}, "extras": [], **changes}
    write_file(directory / MASK_MANIFEST_FILE, json.dumps(manifest))
    with pytest.raises(UserError, match=r"\.\./a\.png"):
        update_masks(directory, overwrite=True)
    assert outside_file.exists()


def test_corrupt_manifest_raises_artifact_error(directory):
    write_file(directory / MASK_MANIFEST_FILE, '{"format": 1, "model": "model"}')
    with pytest.raises(ArtifactError, match="is corrupt"):
        open_store(directory)


def test_directory_of_another_command_is_rejected(directory):
    mark_as_output(directory)
    with pytest.raises(OutputExistsError, match="another model or command"):
        open_store(directory)
