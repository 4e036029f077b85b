"""What each release stored opens in every later one.

Never change a directory of `tests/stored`. A new format gets a new one, with its checksums. Each
holds a run on 32 images of squares, four other images as a prepared dataset with ground truth, and
the run's masks of those four.
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import wsseg_tf
from tests.support.files import read_files, write_file
from tests.support.images import decode_labels, draw_squares, write_squares
from wsseg_tf.artifacts.migrations import RUN_FORMAT
from wsseg_tf.artifacts.run_directory import RunDirectory
from wsseg_tf.config.loading import flatten_recipe, load_recipe
from wsseg_tf.config.migrations import ADDED_SETTINGS

FIXTURES = sorted(filter(Path.is_dir, (Path(__file__).parents[1] / "stored").iterdir()))


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def fixture_directory(request):
    return request.param


@pytest.fixture
def stored_directory(fixture_directory, tmp_path):
    return shutil.copytree(fixture_directory, tmp_path / "stored")


def test_fixture_matches_its_checksums(fixture_directory):
    lines = fixture_directory.with_suffix(".sha256").read_text().splitlines()
    expected = {name: checksum for checksum, name in map(str.split, lines)}
    files = read_files(fixture_directory)
    assert {name: hashlib.sha256(files[name]).hexdigest() for name in files} == expected


def test_every_format_has_a_fixture():
    versions = [json.loads((path / "run/run.json").read_bytes())["format"] for path in FIXTURES]
    assert versions == list(range(1, RUN_FORMAT.version + 1))
    assert all(setting.format_version in versions[1:] for setting in ADDED_SETTINGS)


def test_stored_run_predicts_and_exports_its_stored_masks(stored_directory, tmp_path):
    segmenter = wsseg_tf.Segmenter.load(stored_directory / "run")
    assert segmenter.classes == ("background", "blue", "red")
    image, ground_truth = draw_squares(102, ["red", "blue"])
    labels = segmenter(image).labels
    assert np.mean(labels == decode_labels((stored_directory / "masks/2.png").read_bytes())) > 0.999
    # The frozen model of format 1 gets 0.898, because of its halos. Background alone would get 0.6.
    assert np.mean(labels == ground_truth) > 0.89

    export = wsseg_tf.export(stored_directory / "run", tmp_path / "models")
    outputs = tf.saved_model.load(export.path).signatures["segment_array"](
        pixels=tf.constant(image)
    )
    np.testing.assert_array_equal(outputs["labels"], labels)


def test_stored_records_and_masks_are_read_completely(stored_directory):
    images = wsseg_tf.DataSource(stored_directory / "prepared").read().images
    expected = {"0.png": ("red",), "1.png": ("blue",), "2.png": ("blue", "red"), "3.png": ()}
    assert {image.name: image.tags for image in images} == expected
    scores = wsseg_tf.evaluate(stored_directory / "prepared", masks=stored_directory / "masks")
    assert scores.photos == 4
    assert scores.miou > 80


def test_repeating_the_finished_commands_changes_nothing(stored_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_directory = stored_directory / "run"
    recipe = RunDirectory(run_directory).read_manifest().recipe
    shutil.copytree(run_directory / "trunk", recipe.trunk.folder)
    train_directory = write_squares(tmp_path / "train", 32)
    val_directory = write_squares(tmp_path / "val", 4, first_seed=100, with_masks=True)
    expected = read_files(stored_directory)

    run = wsseg_tf.train(train_directory, run_directory, settings=flatten_recipe(recipe))
    wsseg_tf.prepare(val_directory, stored_directory / "prepared")
    wsseg_tf.predict(run_directory, val_directory / "images", stored_directory / "masks")
    assert (run.photos, run.classes) == (32, {"blue": 16, "red": 16})
    assert read_files(stored_directory) == expected


def test_stored_recipe_loads_as_a_recipe_file(stored_directory, tmp_path):
    """Users copy a complete recipe, which then lacks the settings of later formats."""
    run_directory = stored_directory / "run"
    stored_settings = json.loads((run_directory / "run.json").read_bytes())["recipe"]
    recipe_path = write_file(tmp_path / "empty.toml", 'extends = ""')
    expected = RunDirectory(run_directory).read_manifest().recipe
    assert load_recipe(recipe_path, stored_settings) == expected


def test_later_format_asks_for_an_upgrade(tmp_path):
    write_file(tmp_path / "run.json", '{"format": 999}')
    with pytest.raises(wsseg_tf.ArtifactError, match="Upgrade"):
        wsseg_tf.Segmenter.load(tmp_path)
