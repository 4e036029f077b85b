"""`predict --boxes`."""

import json

import numpy as np

import wsseg_tf
from tests.support.files import read_png_files, write_file
from tests.support.images import draw_squares, encode_image, make_noise_image


def test_box_encloses_the_object_and_is_deleted_when_the_image_changes(
    trained_run, run_command, tmp_path
):
    image, ground_truth = draw_squares(100, ["red"])
    image_path = write_file(tmp_path / "a.png", encode_image(image))
    boxes_path = tmp_path / "out" / "boxes.json"
    flags = {"model": trained_run.path, "images": image_path, "out": tmp_path / "out"}
    run_command("predict", "--boxes", **flags)
    run_command("predict", **flags)
    top_box = json.loads(boxes_path.read_text())["photos"]["a.png"][0]
    rows, columns = np.nonzero(ground_truth)
    expected_xyxy = (columns.min(), rows.min(), columns.max(), rows.max())
    assert top_box["class"] == "red"
    np.testing.assert_allclose(top_box["box"], expected_xyxy, atol=15)

    write_file(image_path, encode_image(make_noise_image(0)))
    run_command("predict", **flags)
    assert not boxes_path.exists()


def test_foreign_boxes_file_is_not_overwritten(trained_run, val_directory, run_command, tmp_path):
    unowned_path = write_file(tmp_path / "boxes.json", "user content")
    flags = {"model": trained_run.path, "images": val_directory / "images", "out": tmp_path}
    run_command("predict", "--boxes", status=2, **flags)
    assert unowned_path.read_text() == "user content"


def test_boxes_and_masks_share_one_trunk_pass(trained_run, val_directory, trunk_calls, tmp_path):
    wsseg_tf.predict(trained_run.path, val_directory / "images", tmp_path / "both", boxes=True)
    assert len(trunk_calls) == 8
    assert len(json.loads((tmp_path / "both" / "boxes.json").read_text())["photos"]) == 8

    wsseg_tf.predict(trained_run.path, val_directory / "images", tmp_path / "masks")
    assert read_png_files(tmp_path / "both") == read_png_files(tmp_path / "masks")
