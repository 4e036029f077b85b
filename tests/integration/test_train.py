"""`train` with the default recipe, on a tiny DINOv2."""

import base64
import html.parser
import json
import re
import shutil

import numpy as np
import pytest

import wsseg_tf
from tests.support.files import read_files, read_png_files, write_file
from tests.support.images import draw_squares, encode_image, write_squares
from wsseg_tf import DatasetError, OutputExistsError
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.datasets.masks import read_mask
from wsseg_tf.execution.executors import LocalExecutor
from wsseg_tf.models.dinov2_trunk import DinoV2Trunk
from wsseg_tf.pipelines.training_inputs import read_training_inputs


class ReportPage(html.parser.HTMLParser):
    """The element names, the link targets and the text of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.elements = set()
        self.links = []
        self.text = ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_model_trained_on_tags_segments_validation_images(trained_run):
    assert trained_run.scores.miou > 80
    assert trained_run.classes == {"blue": 16, "red": 16}
    assert trained_run.unreliable == {}


def test_both_branches_are_trained(trained_run):
    first, second = trained_run.rounds
    assert second["positives a photo"] > 0
    assert 0 < second["localization loss"] < np.log(2)
    assert second["segmentation loss"] < first["segmentation loss"]
    assert len(list(trained_run.path.glob("logs/*/events.*"))) == 4


def test_pseudo_masks_contain_exactly_the_tagged_classes(trained_run):
    assert (trained_run.masks / "classes.txt").read_text() == "background\nblue\nred\n"
    expected_labels = [[0, 2], [0, 1], [0, 1, 2], [0]]
    for index in range(32):
        labels = read_mask(trained_run.masks / f"{index}.png", 3)
        assert np.unique(labels).tolist() == expected_labels[index % 4]


def test_run_directory_contains_only_the_documented_entries(trained_run):
    assert {path.name for path in trained_run.path.iterdir()} == {
        "run.json",
        "head.safetensors",
        "trunk",
        "masks",
        "report.html",
        "review.json",
        "logs",
        ".wsseg-files",
    }


def test_repeated_command_changes_no_file(
    run_command, trained_run, train_directory, val_directory, quick_recipe
):
    files_before = read_files(trained_run.path)
    flags = {"data": train_directory, "val_data": val_directory, "recipe": quick_recipe}
    output = run_command("train", "--json", out=trained_run.path, **flags)
    assert json.loads(output.out)["scores"]["miou"] == trained_run.scores.miou
    assert "32 images, 2 classes: blue 16, red 16" in output.err
    assert read_files(trained_run.path) == files_before


def test_finished_run_is_replaced_only_with_overwrite(trained_run, train_directory, quick_recipe):
    files_before = read_files(trained_run.path)
    with pytest.raises(OutputExistsError, match="`overwrite=True`"):
        wsseg_tf.train(train_directory, trained_run.path, recipe=quick_recipe, settings={"seed": 1})
    assert read_files(trained_run.path) == files_before


def test_interrupted_overwrite_keeps_the_old_run_and_resumes(
    trained_run, quick_recipe, tmp_path, monkeypatch
):
    """The dataset also has ground truth, with one corrupt mask. Neither may affect training."""
    data_directory = write_squares(tmp_path / "data", 32, with_masks=True)
    write_file(data_directory / "true_masks" / "0.png", "not a mask")
    run_directory = shutil.copytree(trained_run.path, tmp_path / "run")
    masks_before = read_files(run_directory / "masks")
    interrupted_stage = "round 1: aggregation"
    computed_stages = []
    original_write_shards = LocalExecutor.write_shards

    def write_shards_or_interrupt(executor, job, indices):
        if indices:
            computed_stages.append(job.stage_id)
            if job.stage_id == interrupted_stage and computed_stages.count(job.stage_id) == 1:
                raise KeyboardInterrupt
        return original_write_shards(executor, job, indices)

    monkeypatch.setattr(LocalExecutor, "write_shards", write_shards_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        wsseg_tf.train(data_directory, run_directory, recipe=quick_recipe, overwrite=True)
    assert wsseg_tf.Segmenter.load(run_directory).classes == ("background", "blue", "red")
    assert read_files(run_directory / "masks") == masks_before

    run = wsseg_tf.train(data_directory, run_directory, recipe=quick_recipe, overwrite=True)
    assert "features" not in computed_stages
    assert computed_stages[-3:] == [interrupted_stage, interrupted_stage, "pseudo-masks"]
    assert read_png_files(run.masks) == read_png_files(trained_run.masks)
    assert "the ground truth cannot be used" in run.report.read_text("utf-8")


def test_report_is_self_contained(trained_run):
    page = ReportPage(trained_run.report)
    image_urls = [link for link in page.links if not link.startswith("#")]
    assert len(image_urls) == 16 + 12
    for url in image_urls:
        jpeg = base64.b64decode(url.removeprefix("data:image/jpeg;base64,"), validate=True)
        assert decode_image(jpeg).shape == (112, 140, 3)
    assert re.search(rf"red\s+16\s+[\d.]+\s+{trained_run.scores.iou['red']:.1f}", page.text)
    assert "Localization loss" in page.text


def test_degenerate_dataset_trains_and_is_reported_as_unreliable(quick_recipe, tmp_path):
    """A tag on all images, a tag on one, HTML in names, extreme sizes, `out` inside the dataset."""
    images = {f"{index}.png": draw_squares(index, ["red"])[0] for index in range(4)}
    images["dot.png"] = np.zeros((1, 1, 3), np.uint8)
    images["<u>.png"] = np.zeros((8, 2000), np.uint8)
    for name, image in images.items():
        write_file(tmp_path / name, encode_image(image))
    rows = [f"{name},<i>thing</i>" for name in images]
    write_file(tmp_path / "tags.csv", "\n".join(["image,tags", *rows, "0.png,=1+1"]))

    run = wsseg_tf.train(tmp_path, tmp_path / "run", recipe=quick_recipe)
    for name, image in images.items():
        assert read_mask(run.masks / name, 3).shape == image.shape[:2]
    assert read_mask(run.masks / "1.png", 3).any()
    assert "on every image" in " ".join(run.unreliable["<i>thing</i>"])
    assert "only 1 of" in " ".join(run.unreliable["=1+1"])
    page = ReportPage(run.report)
    assert "<i>thing</i>" in page.text
    assert "<u>.png" in page.text
    assert not page.elements & {"i", "u"}
    assert wsseg_tf.DataSource(tmp_path).read().notes == ()  # No mask is discovered as an image.


def test_invalid_validation_mask_fails_before_the_trunk_is_built(
    train_directory, quick_recipe, tmp_path, monkeypatch
):
    val_directory = write_squares(tmp_path / "val", 2, first_seed=100, with_masks=True)
    write_file(val_directory / "true_masks" / "1.png", encode_image(np.zeros((3, 4), np.uint8)))
    monkeypatch.delattr(DinoV2Trunk, "__init__")
    with pytest.raises(DatasetError, match=r"1\.png is 140 x 112, but its mask is 4 x 3"):
        wsseg_tf.train(
            train_directory, tmp_path / "run", recipe=quick_recipe, val_data=val_directory
        )
    assert not (tmp_path / "run").exists()


def test_validation_leaves_out_training_images(trained_run, train_directory, tmp_path, caplog):
    overlapping = write_squares(tmp_path / "val", 4, first_seed=28, with_masks=True)
    with pytest.raises(DatasetError, match=r"All validation images .* are also training images"):
        wsseg_tf.train(train_directory, tmp_path / "run", val_data=overlapping)

    write_squares(overlapping, 7, first_seed=28, with_masks=True)
    sources = [wsseg_tf.DataSource(train_directory)]
    inputs = read_training_inputs(sources, validation_source=wsseg_tf.DataSource(overlapping))
    assert sorted(inputs.validation.ground_truth.masks) == ["4.png", "5.png", "6.png"]
    assert "4 validation images, such as 0.png, are also training images" in caplog.text

    assert wsseg_tf.evaluate(overlapping, model=trained_run.path).photos == 7
    assert "was trained on 4 of these 7 images" in caplog.text
