"""An untrusted dataset or run can neither write outside `out` nor execute code."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest

import wsseg_tf
from tests.support.files import read_files, write_file
from tests.support.images import encode_image, make_noise_image, write_noise_images
from wsseg_tf import (
    ArtifactError,
    CheckpointError,
    DataSource,
    RecipeError,
    Segmenter,
    StorageError,
)
from wsseg_tf.datasets.shards import ImageRecord
from wsseg_tf.execution.shards import write_records
from wsseg_tf.formats.prepared import PreparedManifest


@pytest.fixture
def run_directory(trained_run, tmp_path):
    """A copy of the trained run."""
    return shutil.copytree(trained_run.path, tmp_path / "model")


@contextlib.contextmanager
def edit_json(path):
    """Yields the content of a JSON file, and writes it back."""
    content = json.loads(path.read_text())
    yield content
    write_file(path, json.dumps(content))


def test_image_paths_outside_the_dataset_need_image_root_and_get_masks_inside_out(
    trained_run, tmp_path
):
    write_noise_images(tmp_path, "a.png", "private/b.png", "data/deep/c.png")
    names = ["../../a.png", tmp_path / "private" / "b.png", r"x\..\..\deep\c.png"]
    table = "image,tags\n" + "".join(f"{name},red\n" for name in names)
    table_path = write_file(tmp_path / "data" / "deep" / "tags.csv", table)
    assert [image.name for image in DataSource(table_path).read().images] == ["c.png"]
    source = DataSource(table_path, image_root=tmp_path)
    files_before = read_files(tmp_path)
    output_directory = tmp_path / "results" / "out"
    assert wsseg_tf.predict(trained_run.path, source, output_directory).photos == 3
    shutil.rmtree(output_directory)
    assert read_files(tmp_path) == files_before


@pytest.mark.parametrize("name", ["../a.png", "x/../../a.png", "/a.png", "", ".", "a\0.png"])
def test_prepared_image_name_must_be_a_file_inside_the_directory(tmp_path, name):
    shard_path = tmp_path / "0.tfrecord"
    write_records(shard_path, [ImageRecord(name, encode_image(make_noise_image(0)), [1])])
    image_shards = {shard_path.name: shard_path.stat().st_size}
    PreparedManifest("", ("background", "cat"), (), image_shards, {}).write(tmp_path)
    with pytest.raises(ArtifactError, match="outside its directory"):
        DataSource(tmp_path).read()


def test_xml_external_entity_is_rejected(tmp_path):
    write_noise_images(tmp_path / "JPEGImages", "a.jpg")
    private_path = write_file(tmp_path / "private", "cat")
    doctype = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{private_path.as_uri()}">]>'
    xml = f"{doctype}<annotation><object><name>&e;</name></object></annotation>"
    write_file(tmp_path / "Annotations" / "a.xml", xml)
    assert "not valid XML" in DataSource(tmp_path).read().errors[0]


@pytest.mark.parametrize("file_name", ["head.safetensors", "trunk/model.safetensors"])
def test_pickle_in_a_weights_file_is_not_executed(run_directory, tmp_path, file_name):
    write_file(run_directory / file_name, f"cos\nmkdir\n(V{tmp_path / 'executed'}\ntR.")
    with pytest.raises(CheckpointError, match=" corrupt"):
        Segmenter.load(run_directory)
    assert not (tmp_path / "executed").exists()


def test_weights_symlinked_to_a_device_are_rejected(run_directory):
    weights_path = run_directory / "trunk" / "model.safetensors"
    weights_path.unlink()
    weights_path.symlink_to(os.devnull)
    with pytest.raises(CheckpointError, match="not a regular file"):
        Segmenter.load(run_directory)


def test_run_cannot_select_code_or_output_paths(run_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    write_file(run_directory / "trunk" / "custom.py", f"open({str(tmp_path / 'executed')!r}, 'w')")
    with edit_json(run_directory / "trunk" / "config.json") as config:
        config["auto_map"] = {"AutoModel": "custom.Model"}
    with edit_json(run_directory / "run.json") as manifest:
        manifest["recipe"]["trunk"].update(folder="", repository="a/b")
        manifest.update(key="../../k", classes=["background", "../a", "../b"])
    write_noise_images(tmp_path, "a.png")
    names_before = set(read_files(tmp_path))
    wsseg_tf.predict(run_directory, tmp_path / "a.png", tmp_path / "out")
    new_names = set(read_files(tmp_path)) - names_before
    assert {Path(name).parts[0] for name in new_names} == {"out"}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("hidden_size", 10**12, "not a DINOv2 checkpoint"),
        ("num_hidden_layers", 10**12, "not a DINOv2 checkpoint"),
        ("image_size", 10**12, "not a DINOv2 checkpoint"),
        ("patch_size", 10**12, "not a DINOv2 checkpoint"),
        ("patch_size", 0, "Invalid config: patch_size=0"),
        ("num_attention_heads", 10**12, "Invalid config: num_attention_heads="),
    ],
)
def test_trunk_config_with_an_invalid_size_is_rejected(run_directory, key, value, message):
    with edit_json(run_directory / "trunk" / "config.json") as config:
        config[key] = value
    with pytest.raises(CheckpointError, match=message):
        Segmenter.load(run_directory)


@pytest.mark.parametrize("key", ["crf.passes", "feedback.segmentation.hidden"])
def test_stored_setting_above_its_limit_is_rejected(run_directory, key):
    with edit_json(run_directory / "run.json") as manifest:
        manifest["recipe"][key] = 10**9
    with pytest.raises(RecipeError, match="at most"):
        Segmenter.load(run_directory)


@pytest.mark.parametrize("file_name", ["run.json", "trunk/config.json"])
def test_oversized_settings_file_is_rejected(run_directory, file_name):
    os.truncate(run_directory / file_name, 2 * 10**9)
    with pytest.raises(StorageError, match="larger than"):
        Segmenter.load(run_directory)
    (run_directory / file_name).unlink()  # Backup tools would copy the sparse file at full size.


@pytest.mark.parametrize("link_name", ["logs", "logs/x", ".wsseg-work", ".wsseg.lock"])
def test_overwriting_a_run_follows_no_symlink(run_directory, train_directory, tmp_path, link_name):
    shutil.rmtree(run_directory / "logs")
    (run_directory / link_name).parent.mkdir(exist_ok=True)
    (run_directory / link_name).symlink_to(tmp_path / "outside")
    with pytest.raises(StorageError, match="leads out"):
        wsseg_tf.train(train_directory, run_directory, overwrite=True)
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("mask_name", "error_type", "message"),
    [
        ("../../user/a.png", ArtifactError, "outside its directory"),
        ("link/a.png", StorageError, "leads out"),
    ],
)
def test_mask_manifest_deletes_nothing_outside_its_directory(
    run_directory, tmp_path, mask_name, error_type, message
):
    write_noise_images(tmp_path, "user/a.png")
    mask_directory = run_directory / "masks"
    (mask_directory / "link").symlink_to(tmp_path / "user")
    with edit_json(mask_directory / ".wsseg-masks.json") as manifest:
        manifest["masks"] = {mask_name: ""}
    with pytest.raises(error_type, match=message):
        wsseg_tf.predict(run_directory, tmp_path / "user", mask_directory, overwrite=True)
    assert (tmp_path / "user" / "a.png").exists()
