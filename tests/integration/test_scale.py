"""Several devices, Beam and URLs give the result of one local process."""

import collections

import numpy as np
import pytest
import tensorflow as tf

import wsseg_tf
from tests.support.files import read_files, read_png_files
from tests.support.images import decode_labels
from wsseg_tf import StorageError
from wsseg_tf.training import trainer


def compute_pixel_agreement(first_directory, second_directory):
    first = read_png_files(first_directory)
    second = read_png_files(second_directory)
    assert first.keys() == second.keys()
    return np.mean([decode_labels(first[name]) == decode_labels(second[name]) for name in first])


@pytest.mark.usefixtures("cache_directory")
def test_training_features_and_masks_use_every_gpu(
    trained_run, train_directory, quick_recipe, trunk_calls, tmp_path, monkeypatch
):
    """Two logical CPUs are listed as GPUs."""
    original_list_devices = tf.config.list_logical_devices
    original_training_loop = trainer.run_training_loop
    replica_counts = set()

    def list_cpus_as_gpus(device_type=None):
        return original_list_devices("CPU" if device_type == "GPU" else device_type)

    def train_and_count_replicas(model, *arguments):
        replica_counts.add(len(model.trainable_variables[0].value.values))
        return original_training_loop(model, *arguments)

    monkeypatch.setattr(tf.config, "list_logical_devices", list_cpus_as_gpus)
    monkeypatch.setattr(trainer, "run_training_loop", train_and_count_replicas)
    mirrored_run = wsseg_tf.train(train_directory, tmp_path / "run", recipe=quick_recipe)
    assert replica_counts == {2}
    assert collections.Counter(trunk_calls) == {"CPU:0": 16, "CPU:1": 16}
    assert compute_pixel_agreement(mirrored_run.masks, trained_run.masks) > 0.999

    wsseg_tf.predict(trained_run.path, train_directory / "images", tmp_path / "two_devices")
    assert collections.Counter(trunk_calls) == {"CPU:0": 32, "CPU:1": 32}
    monkeypatch.undo()
    wsseg_tf.predict(trained_run.path, train_directory / "images", tmp_path / "one_device")
    assert read_files(tmp_path / "two_devices") == read_files(tmp_path / "one_device")


def test_beam_with_urls_gives_the_same_masks(
    run_command, trained_run, train_directory, quick_recipe, tmp_path, monkeypatch
):
    """Beam's workers are threads here, because no other process can access ram://."""
    beam = pytest.importorskip("wsseg_tf.execution.beam")
    original_write_shards = beam.BeamExecutor.write_shards
    stage_ids = []

    def write_shards_and_record(executor, job, indices):
        stage_ids.append(job.stage_id)
        return original_write_shards(executor, job, indices)

    monkeypatch.setattr(beam.BeamExecutor, "write_shards", write_shards_and_record)
    monkeypatch.setenv("WSSEG_CACHE", "ram://bucket/cache")
    monkeypatch.chdir(tmp_path)
    flags = {"work": "ram://bucket/work", "beam": "--runner=FnApiRunner"}
    output = run_command("train", data=train_directory, recipe=quick_recipe, out="run", **flags)
    assert stage_ids == ["features", "region hierarchy", "pseudo-masks"]
    assert read_png_files(tmp_path / "run" / "masks") == read_png_files(trained_run.masks)
    assert "features in ram://bucket/cache/features" in output.err
    assert tf.io.gfile.glob("ram://bucket/work/*.tfrecord")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_predict_and_prepare_give_the_same_files_on_beam(trained_run, val_directory, tmp_path):
    pytest.importorskip("apache_beam")
    for name, beam_options in {"local": None, "beam": ["--runner=FnApiRunner"]}.items():
        directory = tmp_path / name
        wsseg_tf.prepare(val_directory, directory / "prepared", beam=beam_options)
        source = wsseg_tf.DataSource(tmp_path / "local" / "prepared")
        wsseg_tf.predict(trained_run.path, source, directory / "masks", beam=beam_options)
    assert len(read_png_files(tmp_path / "beam")) == 8
    assert read_files(tmp_path / "beam") == read_files(tmp_path / "local")


def test_unknown_beam_runner_is_reported(run_command, train_directory, tmp_path):
    pytest.importorskip("apache_beam")
    flags = {"data": train_directory, "out": tmp_path, "beam": "--runner=Nonexistent"}
    assert "Nonexistent" in run_command("prepare", status=2, **flags).err


def test_unknown_url_scheme_is_reported(trained_run, train_directory, tmp_path):
    with pytest.raises(StorageError, match="scheme 'unknown' not implemented"):
        wsseg_tf.predict(trained_run.path, train_directory / "images", tmp_path, work="unknown://a")
