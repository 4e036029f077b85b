"""The feature store, through the commands that use it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wsseg_tf
from tests.support.files import read_files, read_png_files, write_file
from tests.support.images import draw_squares, encode_image, write_squares
from tests.support.progress import ProgressRecorder
from wsseg_tf import CancelledError
from wsseg_tf.training.trainer import Trainer

PROJECT_ROOT = Path(__file__).parents[2]
SHORT_TRAINING = {
    "feedback.rounds": 0,
    "feedback.tagger.schedule.steps": 10,
    "feedback.segmentation.schedule.steps": 10,
    "crf.passes": 0,
}
# A new process, because `Stage.version` takes its default when its module is imported.
NEW_VERSION_SCRIPT = """
import json, sys
import wsseg_tf.core.version
wsseg_tf.core.version.VERSION = "99.0.0"
from tests.support.progress import ProgressRecorder
from wsseg_tf.execution.stage import Stage

assert Stage.version == "99.0.0"
data, finished_run, new_run, options = json.loads(sys.argv[1])
computed_counts = []
for out in (finished_run, new_run):
    recorder = ProgressRecorder()
    wsseg_tf.train(data, out, progress=recorder, **options)
    computed_counts.append({label: recorder.count_computed(label) for label in recorder.labels})
print(json.dumps(computed_counts))
"""


@pytest.fixture(scope="module")
def train_options(quick_recipe):
    return {"recipe": str(quick_recipe), "settings": SHORT_TRAINING}


@pytest.fixture(scope="module")
def first_training(train_directory, train_options, tmp_path_factory):
    """A directory with a finished `run`, and the `cache` and `work` that it filled."""
    directory = tmp_path_factory.mktemp("first_training")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WSSEG_CACHE", str(directory / "cache"))
        wsseg_tf.train(train_directory, directory / "run", work=directory / "work", **train_options)
    return directory


@pytest.fixture
def filled_cache(first_training, cache_directory):
    """This test's cache, with the features and the proposals of `train_directory`."""
    return shutil.copytree(first_training / "cache", cache_directory)


@pytest.fixture
def data_directory(train_directory, tmp_path):
    return shutil.copytree(train_directory, tmp_path / "data")


@pytest.fixture
def count_computed_images(filled_cache, train_options, tmp_path):
    """A function that trains on a dataset, and counts the new features and the new proposals."""

    def train_and_count(data):
        recorder = ProgressRecorder()
        wsseg_tf.train(data, tmp_path / "run", progress=recorder, **train_options)
        recorder.assert_complete()
        feature_count = recorder.count_computed("Extracting features")
        return feature_count, recorder.count_computed("Generating proposals")

    return train_and_count


def test_store_has_one_file_per_image_and_stage(filled_cache):
    suffixes = [path.suffix for path in (filled_cache / "features").iterdir()]
    assert suffixes == [".tfrecord"] * 2 * 32


def test_adding_images_computes_only_their_features(
    count_computed_images, data_directory, trunk_calls
):
    rows = (data_directory / "tags.csv").read_text().splitlines()
    # The names sort first, in the middle and last.
    for seed, name in enumerate(["!.png", "15b.png", "z.png"], start=500):
        write_file(data_directory / "images" / name, encode_image(draw_squares(seed, ["red"])[0]))
        rows.append(f"{name},red")
    write_file(data_directory / "tags.csv", "\n".join(rows))
    assert count_computed_images(data_directory) == (3, 3)
    assert len(trunk_calls) == 3


def test_renaming_and_retagging_computes_no_features(
    count_computed_images, data_directory, trunk_calls
):
    rows = ["image,tags"]
    for index in range(32):
        path = data_directory / "images" / f"{index}.png"
        new_path = path.rename(path.with_name(f"renamed{31 - index}.png"))
        rows.append(f"{new_path.name},class{index % 3}")
    write_file(data_directory / "tags.csv", "\n".join(rows))
    assert count_computed_images(data_directory) == (0, 0)
    assert not trunk_calls


def test_new_version_reuses_features_and_finished_runs_but_not_work(
    first_training, filled_cache, train_directory, train_options, tmp_path
):
    finished_run = shutil.copytree(first_training / "run", tmp_path / "finished")
    work_directory = shutil.copytree(first_training / "work", tmp_path / "work")
    options = train_options | {"work": work_directory}
    arguments = json.dumps([train_directory, finished_run, tmp_path / "new", options], default=str)
    command = [sys.executable, "-c", NEW_VERSION_SCRIPT, arguments]
    result = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    finished_counts, new_counts = json.loads(result.stdout)
    assert list(finished_counts) == ["Checking images"]
    assert read_files(finished_run) == read_files(first_training / "run")
    assert new_counts["Extracting features"] == new_counts["Generating proposals"] == 0
    assert new_counts["Predicting pseudo-masks"] == 32
    assert read_files(filled_cache) == read_files(first_training / "cache")


def test_evaluate_uses_the_store_and_predict_does_not(
    first_training, cache_directory, val_directory, trunk_calls, tmp_path
):
    run_directory = first_training / "run"
    wsseg_tf.predict(run_directory, val_directory / "images", tmp_path / "masks")
    assert not cache_directory.exists()

    trunk_calls.clear()
    wsseg_tf.evaluate(val_directory, model=run_directory)
    assert len(trunk_calls) == 8
    wsseg_tf.evaluate(val_directory, model=run_directory, settings={"crf.passes": 1})
    assert len(trunk_calls) == 8


def test_validation_features_are_reused_by_evaluate(trained_run, val_directory, trunk_calls):
    assert wsseg_tf.evaluate(val_directory, model=trained_run.path) == trained_run.scores
    assert not trunk_calls


def test_least_recently_used_features_are_evicted_after_a_command(
    first_training, filled_cache, train_options, tmp_path, monkeypatch
):
    """The limit fits the features of the 8 images that are used last, but not those of all 32."""
    limit_bytes = wsseg_tf.cache().bytes // 2
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", str(limit_bytes / 1e9))
    subset_directory = write_squares(tmp_path / "subset", 8)
    wsseg_tf.train(subset_directory, tmp_path / "run", **train_options)
    assert 0.9 * limit_bytes < wsseg_tf.cache().bytes <= limit_bytes

    recorder = ProgressRecorder(cancel_phase="Training")
    with pytest.raises(CancelledError):
        wsseg_tf.train(subset_directory, tmp_path / "other", progress=recorder, **train_options)
    assert recorder.count_computed("Extracting features") == 0
    assert recorder.count_computed("Generating proposals") == 0


def test_command_may_exceed_the_limit_while_it_runs(
    first_training, filled_cache, train_directory, train_options, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", "0")
    run = wsseg_tf.train(train_directory, tmp_path / "run", **train_options)
    assert read_png_files(run.masks) == read_png_files(first_training / "run" / "masks")
    assert "raise WSSEG_CACHE_LIMIT_GB" in caplog.text
    assert not read_files(filled_cache)


def test_cache_command_shows_the_limit(run_command, cache_directory, monkeypatch):
    monkeypatch.delenv("WSSEG_CACHE_LIMIT_GB", raising=False)
    assert "Limit: 30 GB" in run_command("cache").out
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", "0.5")
    assert "Limit: 0.5 GB (WSSEG_CACHE_LIMIT_GB)" in run_command("cache").out
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", "many")
    assert "must be a number of gigabytes" in run_command("cache", status=2).err


def test_cache_command_counts_and_clears_only_its_own_files(run_command, filled_cache, monkeypatch):
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", "2")
    write_file(filled_cache / "weights" / ("0" * 32) / "config.json", "{}")
    size = sum(map(len, read_files(filled_cache).values()))
    unowned_names = {"notes.txt", "features/user.tfrecord", "weights/user/config.json"}
    for name in unowned_names:
        write_file(filled_cache / name, "user content")
    result = json.loads(run_command("cache", "--json").out)
    assert result == {"path": str(filled_cache), "bytes": size, "freed": 0, "limit": 2 * 10**9}
    assert json.loads(run_command("cache", "--clear", "--json").out)["freed"] == size
    assert set(read_files(filled_cache)) == unowned_names


def test_cache_is_not_cleared_during_training(
    run_command, filled_cache, train_directory, quick_recipe, tmp_path, monkeypatch
):
    files_before = read_files(filled_cache)
    monkeypatch.setattr(Trainer, "fit", lambda *_: wsseg_tf.cache(clear=True))
    flags = {"data": train_directory, "recipe": quick_recipe, "out": tmp_path / "run"}
    assert f"is using {filled_cache}" in run_command("train", status=2, **flags).err
    assert read_files(filled_cache) == files_before
