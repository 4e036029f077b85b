import os

import pytest

from tests.support.checkpoints import write_tiny_dinov2
from tests.support.files import read_files, write_file
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import CheckpointError
from wsseg_tf.models import pretrained
from wsseg_tf.models.checkpoints import join_checkpoints
from wsseg_tf.models.pretrained import locate_checkpoint


@pytest.fixture
def joined_settings(tmp_path):
    """The settings of two local DINOv2 checkpoints."""
    overrides = {
        "trunk.folder": str(write_tiny_dinov2(tmp_path / "first")),
        "trunk.second.folder": str(write_tiny_dinov2(tmp_path / "other", register_count=0)),
    }
    return load_recipe(overrides=overrides).trunk


def test_download_error_names_files_url_and_setting(tmp_path, monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_connection_error)
    pattern = r"model\.safetensors from https.*trunk\.folder"
    with pytest.raises(CheckpointError, match=pattern) as error:
        locate_checkpoint(load_recipe().trunk, tmp_path)
    assert "`settings={'trunk.folder': 'DIRECTORY'}`" in error.value.hint


def test_incomplete_directory_error_names_missing_file(tmp_path):
    write_file(tmp_path / "config.json", "{}")
    settings = load_recipe(overrides={"trunk.folder": str(tmp_path)}).trunk
    with pytest.raises(CheckpointError, match=r"lacks model\.safetensors"):
        locate_checkpoint(settings, tmp_path / "weights")


def test_derived_checkpoint_is_written_once(tmp_path, joined_settings, monkeypatch):
    directory = locate_checkpoint(joined_settings, tmp_path / "weights")
    assert os.listdir(tmp_path / "weights") == [directory.name]
    assert set(read_files(directory)) == {"config.json", "model.safetensors"}
    monkeypatch.setattr(pretrained, "join_checkpoints", lambda *_: pytest.fail("written again"))
    assert locate_checkpoint(joined_settings, tmp_path / "weights") == directory


def test_incomplete_derived_checkpoint_is_replaced(tmp_path, joined_settings):
    directory = locate_checkpoint(joined_settings, tmp_path / "weights")
    expected = read_files(directory)
    (directory / "model.safetensors").unlink()
    assert read_files(locate_checkpoint(joined_settings, tmp_path / "weights")) == expected


def test_concurrently_derived_checkpoint_is_reused(tmp_path, joined_settings, monkeypatch):
    def join_after_other_process(first, second, target):
        join_checkpoints(first, second, tmp_path / "weights" / target.name)
        join_checkpoints(first, second, target)

    monkeypatch.setattr(pretrained, "join_checkpoints", join_after_other_process)
    directory = locate_checkpoint(joined_settings, tmp_path / "weights")
    assert os.listdir(tmp_path / "weights") == [directory.name]


def test_failed_write_publishes_nothing(tmp_path, joined_settings, monkeypatch):
    def write_partially(first, second, target):
        write_file(target / "config.json", "{}")
        raise OSError("disk full")

    monkeypatch.setattr(pretrained, "join_checkpoints", write_partially)
    with pytest.raises(OSError, match="disk full"):
        locate_checkpoint(joined_settings, tmp_path / "weights")
    assert os.listdir(tmp_path / "weights") == []


@pytest.mark.parametrize("file_name", ["config.json", "model.safetensors"])
def test_corrupt_second_checkpoint_is_named(tmp_path, joined_settings, file_name):
    write_file(tmp_path / "other" / file_name, "{")
    with pytest.raises(CheckpointError, match=r"other.* (is|are) corrupt"):
        locate_checkpoint(joined_settings, tmp_path / "weights")


def test_unsupported_network_is_refused_before_its_weights_download(tmp_path, monkeypatch):
    requested_names = []

    def download_file(repository, name, revision):
        requested_names.append(name)
        (tmp_path / name).write_text('{"use_swiglu_ffn": true}')
        return tmp_path / name

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    settings = load_recipe(overrides={"trunk.repository": "some/giant"}).trunk
    with pytest.raises(CheckpointError, match="use_swiglu_ffn"):
        locate_checkpoint(settings, tmp_path)
    assert requested_names == ["config.json"]
