import dataclasses
import json

import pytest

from tests.support.files import read_files, read_png_files, write_file
from tests.support.stages import make_validated_image
from wsseg_tf.artifacts.mask_store import MaskStore
from wsseg_tf.artifacts.run_directory import SUMMARY_SUFFIX, RunDirectory, RunManifest, RunSummary
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.core.errors import ArtifactError, OutputExistsError, StorageError
from wsseg_tf.datasets.shards import MaskRecord
from wsseg_tf.metrics.iou import Scores

MANIFEST = RunManifest(
    fingerprint="first",
    classes=("background", "cat"),
    recipe=load_recipe(),
    summary=RunSummary(2, {"cat": 1}, {"cat": ["rare"]}, [{"segmentation loss": 0.5}], None),
)


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path / "run")


def write_outputs(run, fingerprint):
    """Writes each output of a run, with the fingerprint as its content."""
    paths = [
        run.head_path,
        run.report_path,
        run.review_path,
        run.trunk_directory / "config.json",
    ]
    for path in paths:
        write_file(path, fingerprint)
    image = make_validated_image(f"{fingerprint}.jpg", b"image")
    store = MaskStore(run.mask_directory, fingerprint, [image.name])
    store.write_masks(MANIFEST.classes, [image], [MaskRecord(image.name, fingerprint.encode())])
    run.write_manifest(dataclasses.replace(MANIFEST, fingerprint=fingerprint))


@pytest.mark.parametrize("scores", [None, Scores(50.0, {"cat": 50.0}, 3, notes=["note"])])
def test_manifest_round_trip(run, scores):
    summary = dataclasses.replace(MANIFEST.summary, scores=scores)
    manifest = dataclasses.replace(MANIFEST, summary=summary)
    run.write_manifest(manifest)
    assert run.read_manifest() == manifest


@pytest.mark.parametrize("recipe_name", ["feedback_paper", "zoom_out_cpu", None])
def test_manifest_of_format_1_is_migrated_without_changing_the_file(run, recipe_name):
    recipe = load_recipe(recipe_name) if recipe_name else MANIFEST.recipe
    run.write_manifest(dataclasses.replace(MANIFEST, recipe=recipe))
    content = json.loads(run.manifest_path.read_text())
    content["recipe"].get("feedback", {}).pop("architecture", None)
    text = json.dumps({**content, "format": 1})
    run.manifest_path.write_text(text)
    assert run.read_manifest().recipe == recipe
    assert run.manifest_path.read_text() == text


def test_missing_manifest_is_reported_with_its_cause(run):
    with pytest.raises(ArtifactError, match="it does not exist"):
        run.read_manifest()
    run.path.mkdir()
    with pytest.raises(ArtifactError, match=r"it has no run\.json"):
        run.read_manifest()
    run.create_work_directory()
    with pytest.raises(ArtifactError, match="is unfinished"):
        run.read_manifest()


@pytest.mark.parametrize("key", ["key", "classes", "recipe", "summary"])
def test_manifest_without_a_field_is_corrupt(run, key):
    run.write_manifest(MANIFEST)
    content = json.loads(run.manifest_path.read_text())
    del content[key]
    run.manifest_path.write_text(json.dumps(content))
    with pytest.raises(ArtifactError, match="is corrupt"):
        run.read_manifest()


def test_is_finished_compares_the_fingerprint(run):
    assert not run.is_finished("first")
    write_outputs(run, "first")
    assert run.is_finished("first")
    with pytest.raises(OutputExistsError, match="overwrite=True"):
        run.is_finished("second")


def test_is_finished_lists_missing_outputs(run):
    write_outputs(run, "first")
    run.head_path.unlink()
    run.report_path.unlink()
    with pytest.raises(ArtifactError, match=r"missing head\.safetensors, report\.html"):
        run.is_finished("first")


def test_lock_rejects_a_second_writer(run):
    with run.lock(), pytest.raises(StorageError, match="Another"), run.lock():
        pass


@pytest.mark.parametrize("name", ["masks/a.png", "logs/events", "report.html"])
def test_lock_rejects_users_files_at_output_paths(run, name):
    write_file(run.path / name, "kept")
    with pytest.raises(OutputExistsError, match="not written by wsseg"), run.lock():
        pass
    assert read_files(run.path) == {name: b"kept"}


def test_lock_accepts_unrelated_files_and_unfinished_and_finished_runs(run):
    write_file(run.path / "notes.txt", "")
    with run.lock():
        run.create_work_directory()
        write_file(run.log_directory / "events", "")
    with run.lock(), run.stage_outputs() as staging:
        write_outputs(staging, "first")
    with run.lock():
        assert run.is_finished("first")


def test_lock_rejects_a_log_directory_that_leads_outside(run, tmp_path):
    write_outputs(run, "first")
    run.log_directory.symlink_to(tmp_path)
    with pytest.raises(StorageError, match="leads out of"), run.lock():
        pass


def test_logs_are_deleted_by_a_new_training_and_kept_on_resumption(run):
    log_path = write_file(run.log_directory / f"a/events.out.tfevents.1{SUMMARY_SUFFIX}", "")
    user_path = write_file(run.log_directory / "a/events.out.tfevents.2", "")
    run.create_work_directory()
    assert not log_path.exists()
    assert user_path.exists()
    write_file(log_path, "")
    run.create_work_directory()
    assert log_path.exists()


def test_stage_outputs_replaces_the_earlier_run_at_the_end(run):
    with run.lock(), run.stage_outputs() as staging:
        write_outputs(staging, "first")
    run.create_work_directory()
    with run.stage_outputs() as staging:
        write_outputs(staging, "second")
        assert run.is_finished("first")
    assert run.is_finished("second")
    assert list(read_png_files(run.mask_directory)) == ["second.png"]
    assert [path.name for path in run.path.glob(".*")] == [".wsseg-files"]
    assert not list(run.path.glob("*.zip"))


def test_interrupted_staging_keeps_the_earlier_run_and_the_work_directory(run):
    write_outputs(run, "first")
    write_file(run.work_directory / "shard", "")
    files = read_files(run.path)
    with pytest.raises(KeyboardInterrupt), run.stage_outputs() as staging:
        write_outputs(staging, "second")
        raise KeyboardInterrupt
    assert read_files(run.path) == files
