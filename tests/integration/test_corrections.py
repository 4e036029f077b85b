"""The review of a run, and training again with annotated masks."""

import json

import numpy as np
import pytest

import wsseg_tf
from tests.support.files import write_file
from tests.support.images import draw_squares, encode_image, write_squares
from wsseg_tf import DatasetError, ParameterError, Segmenter
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.masks import encode_mask, read_mask
from wsseg_tf.methods.feedback.annotated_masks import apply_annotated_mask

BLUE_LABEL = 1
RED_LABEL = 2


def test_review_finds_a_wrong_tag_and_a_missing_tag(quick_recipe, tmp_path):
    """Image 3 has no square, and image 6 has both."""
    table_path = write_squares(tmp_path / "data", 32) / "tags.csv"
    header, *rows = table_path.read_text().splitlines()
    rows[3] = "3.png,red"
    rows[6] = "6.png,red"
    write_file(table_path, "\n".join([header, *rows]))
    run = wsseg_tf.train(table_path, tmp_path / "run", recipe=quick_recipe)
    review = json.loads((run.path / "review.json").read_text())
    tag_errors = {(entry["photo"], entry["tag"], entry["is_missing"]) for entry in review["tags"]}
    assert tag_errors == {("3.png", "red", False), ("6.png", "blue", True)}
    predicted_ious = [entry["quality"] for entry in review["masks"]]
    assert predicted_ious == sorted(predicted_ious)
    assert "probably missing: 1" in run.report.read_text("utf-8")


def test_annotated_mask_overrides_only_the_cells_that_it_labels():
    annotation = np.uint8([[2, 2, 0, 255, 255, 255, 255, 3, 255, 0, 0, 255]] * 3)
    assert apply_annotated_mask(np.uint8([[1, 1, 1, 255]]), annotation).tolist() == [[2, 1, 3, 0]]


def test_annotated_masks_override_what_tags_imply(
    run_command, trained_run, train_directory, quick_recipe, tmp_path
):
    """The annotated masks label only blue: a red square is background, although it is tagged.

    They belong to a second dataset and have another class order. The last is only a scribble.
    """
    second_dataset = tmp_path / "second"
    annotation_directory = tmp_path / "annotations"
    write_file(annotation_directory / "classes.txt", "background\nunused\nBlue\n")
    rows = ["image,tags"]
    for index in range(8):
        name = f"new{index}.png"
        image, ground_truth = draw_squares(200 + index, ["red", "blue"])
        write_file(second_dataset / name, encode_image(image))
        write_file(annotation_directory / name, encode_mask(np.uint8([0, 2, 0])[ground_truth]))
        rows.append(f"{name},red")
    write_file(second_dataset / "tags.csv", "\n".join(rows))
    scribble = np.full_like(ground_truth, IGNORE_INDEX)
    scribble[ground_truth.any(axis=1).argmax() + 20] = 0
    write_file(annotation_directory / "new7.png", encode_mask(scribble))

    run_directory = tmp_path / "run"
    arguments = ["train", f"--data={train_directory}", f"--data={second_dataset}"]
    flags = {"out": run_directory, "recipe": quick_recipe, "masks": annotation_directory}
    output = run_command(*arguments, "--json", **flags)
    assert json.loads(output.out)["classes"] == {"blue": 16 + 7, "red": 16 + 8}
    _, ground_truth = draw_squares(200, ["red", "blue"])
    annotated_labels = read_mask(run_directory / "masks" / "new0.png", 3)
    np.testing.assert_array_equal(annotated_labels, ground_truth == BLUE_LABEL)
    scribbled_labels = read_mask(run_directory / "masks" / "new7.png", 3)
    assert scribbled_labels.max() < IGNORE_INDEX
    assert not scribbled_labels[scribble == 0].any()

    image, ground_truth = draw_squares(300, ["red", "blue"])
    labels_before = Segmenter.load(trained_run.path)(image).labels
    labels_after = Segmenter.load(run_directory)(image).labels
    assert np.mean(labels_before[ground_truth == RED_LABEL] == RED_LABEL) > 0.5
    assert np.mean(labels_after[ground_truth == RED_LABEL] == RED_LABEL) < 0.5
    assert np.mean(labels_after[ground_truth == BLUE_LABEL] == BLUE_LABEL) > 0.8

    write_file(annotation_directory / "new0.png", encode_mask(np.full_like(ground_truth, 2)))
    assert "--overwrite" in run_command(*arguments, status=2, **flags).err


@pytest.mark.parametrize(
    ("file_name", "recipe", "error_type", "message"),
    [
        ("0.png", "default", DatasetError, r"0\.png is 140 x 112, but its mask is 4 x 3"),
        ("unknown.png", "default", DatasetError, "match no image"),
        ("0.png", "fcn_gbp_cpu", ParameterError, "cannot train on annotated masks"),
    ],
)
def test_unusable_annotated_masks_fail_before_training(
    train_directory, tmp_path, file_name, recipe, error_type, message
):
    annotation_directory = tmp_path / "annotations"
    write_file(annotation_directory / "classes.txt", "background\nred\n")
    write_file(annotation_directory / file_name, encode_mask(np.ones((3, 4), np.uint8)))
    with pytest.raises(error_type, match=message):
        wsseg_tf.train(train_directory, tmp_path / "run", masks=annotation_directory, recipe=recipe)
    assert not (tmp_path / "run").exists()
