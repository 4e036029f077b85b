"""`predict`: keeps a mask directory up to date."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import wsseg_tf
from tests.support.files import read_files, read_png_files, write_file
from tests.support.images import draw_squares, encode_image, write_squares
from tests.support.progress import ProgressRecorder
from wsseg_tf import CancelledError, OutputExistsError, Segmenter
from wsseg_tf.datasets.masks import read_mask

RED_IMAGE, _ = draw_squares(200, ["red"])
BLUE_IMAGE, _ = draw_squares(201, ["blue"])


@pytest.fixture
def image_directory(tmp_path):
    write_file(tmp_path / "images" / "a.png", encode_image(RED_IMAGE))
    write_file(tmp_path / "images" / "sub" / "b.bmp", encode_image(BLUE_IMAGE, "BMP"))
    return tmp_path / "images"


def test_moved_run_predicts_offline_and_matches_the_segmenter(
    run_command, trained_run, image_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    moved_run = shutil.copytree(trained_run.path, tmp_path / "moved")
    manifest = json.loads((moved_run / "run.json").read_text())
    manifest["recipe"]["trunk"]["folder"] = "missing"
    write_file(moved_run / "run.json", json.dumps(manifest))
    mask_directory = image_directory / "masks"
    for _ in range(2):  # The second call must not discover the masks as images.
        output = run_command("predict", model=moved_run, images=image_directory, out=mask_directory)
        assert output.out == f"2 masks in {mask_directory}\n"
    expected_names = {"a.png", "sub/b.png", "classes.txt", ".wsseg-masks.json"}
    assert set(read_files(mask_directory)) == expected_names | {".wsseg-files", "sub/.wsseg-files"}
    expected_labels = Segmenter.load(trained_run.path)(BLUE_IMAGE).labels
    np.testing.assert_array_equal(read_mask(mask_directory / "sub" / "b.png", 3), expected_labels)


def test_changed_image_gets_a_new_mask_and_corrupt_image_is_reported(
    run_command, trained_run, image_directory, tmp_path
):
    flags = {"model": trained_run.path, "images": image_directory, "out": tmp_path / "masks"}
    run_command("predict", **flags)
    write_file(image_directory / "a.png", encode_image(BLUE_IMAGE))
    write_file(image_directory / "sub" / "b.bmp", "corrupt")
    assert "sub/b.bmp: not an image" in run_command("predict", status=2, **flags).err
    assert np.unique(read_mask(tmp_path / "masks" / "a.png", 3)).tolist() == [0, 1]
    assert not (tmp_path / "masks" / "sub" / "b.png").exists()


def test_input_images_are_never_overwritten(trained_run, image_directory):
    files_before = read_files(image_directory)
    with pytest.raises(OutputExistsError, match="did not write"):
        wsseg_tf.predict(trained_run.path, image_directory, image_directory, overwrite=True)
    assert read_files(image_directory) == files_before


def test_masks_of_another_model_are_replaced_only_with_overwrite(
    trained_run, image_directory, tmp_path
):
    mask_directory = shutil.copytree(trained_run.masks, tmp_path / "masks")
    with pytest.raises(OutputExistsError, match="another model"):
        wsseg_tf.predict(trained_run.path, image_directory, mask_directory)
    wsseg_tf.predict(trained_run.path, image_directory / "a.png", mask_directory, overwrite=True)
    assert [path.name for path in mask_directory.glob("*.png")] == ["a.png"]


def test_masks_and_model_score_the_same_regardless_of_tags(
    run_command, trained_run, val_directory, tmp_path
):
    data_directory = shutil.copytree(val_directory, tmp_path / "data")
    table_path = data_directory / "tags.csv"
    write_file(table_path, table_path.read_text().replace("red", "blue"))
    mask_directory = tmp_path / "masks"
    run_command("predict", model=trained_run.path, data=data_directory, out=mask_directory)
    for flags in ({"masks": mask_directory}, {"model": trained_run.path}):
        scores = json.loads(run_command("evaluate", "--json", data=data_directory, **flags).out)
        assert scores["iou"] == trained_run.scores.iou

    (mask_directory / "3.png").unlink()
    output = run_command("evaluate", masks=mask_directory, data=data_directory, status=2)
    assert "3.png is missing" in output.err


def test_masks_are_written_incrementally_and_not_recomputed_on_resume(
    trained_run, trunk_calls, tmp_path, monkeypatch
):
    # The number of images in flight grows with the number of cores.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    image_directory = write_squares(tmp_path / "data", 32) / "images"
    mask_directory = tmp_path / "masks"

    def cancel_after_first_mask(progress):
        return not any(mask_directory.glob("*.png"))

    with pytest.raises(CancelledError):
        wsseg_tf.predict(
            trained_run.path, image_directory, mask_directory, progress=cancel_after_first_mask
        )
    assert len(read_png_files(mask_directory)) == 1
    assert len(trunk_calls) < 32

    trunk_calls.clear()
    recorder = ProgressRecorder()
    wsseg_tf.predict(trained_run.path, image_directory, mask_directory, progress=recorder)
    assert recorder.count_computed("Predicting masks") == len(trunk_calls) == 31

    wsseg_tf.predict(trained_run.path, image_directory, tmp_path / "uninterrupted")
    assert read_files(mask_directory) == read_files(tmp_path / "uninterrupted")


def test_loading_and_predicting_hash_no_checkpoint(
    trained_run, image_directory, tmp_path, monkeypatch
):
    hashed_paths = []
    original_file_digest = hashlib.file_digest

    def digest_and_record(file, algorithm):
        if file.name.endswith(".safetensors"):
            hashed_paths.append(file.name)
        return original_file_digest(file, algorithm)

    monkeypatch.setattr(hashlib, "file_digest", digest_and_record)
    Segmenter.load(trained_run.path)(RED_IMAGE)
    wsseg_tf.predict(trained_run.path, image_directory, tmp_path / "masks")
    assert hashed_paths == []

    # The control: the feature store is keyed by the checkpoint's hash, which is computed once.
    data_directory = write_squares(tmp_path / "data", 1, with_masks=True)
    wsseg_tf.evaluate(data_directory, model=trained_run.path)
    assert hashed_paths == [str(trained_run.path / "trunk" / "model.safetensors")]
