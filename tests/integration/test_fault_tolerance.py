"""Each fault ends in the correct result or a clear error, and the same command then finishes."""

import concurrent.futures
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import wsseg_tf
from tests.support.files import read_files, read_png_files, write_file
from tests.support.images import decode_labels, draw_squares, encode_image
from wsseg_tf import ArtifactError
from wsseg_tf.core import files
from wsseg_tf.core.locks import lock_exclusive
from wsseg_tf.execution import executors, shards

PROJECT_ROOT = Path(__file__).parents[2]

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and fork")


def find_temporary_files(directory):
    return [*directory.rglob("*.partial"), *directory.rglob("*.lock")]


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def truncate_file(path):
    os.truncate(path, 1000)


def inject_full_disk(patch, directory_name, file_index):
    """Sends one of the files that are written to a directory of this name to /dev/full."""
    original_make_partial_path = files.make_partial_path
    indices = itertools.count()

    def make_partial_path(directory):
        path = original_make_partial_path(directory)
        if directory.name == directory_name and next(indices) == file_index:
            path.symlink_to("/dev/full")
        return path

    patch.setattr(files, "make_partial_path", make_partial_path)


@pytest.fixture(scope="module")
def concurrent_runs(train_directory, quick_recipe, tmp_path_factory):
    """A directory with the runs `a` and `b`, which filled `cache` and `work` at the same time."""
    directory = tmp_path_factory.mktemp("concurrent")
    barrier = threading.Barrier(2, timeout=120)
    thread_state = threading.local()

    def yield_then_wait(records):
        yield from records
        barrier.wait()  # Both threads have the first feature file open.

    def write_synchronized(path, records):
        if path.parent.name == "features" and not hasattr(thread_state, "has_waited"):
            thread_state.has_waited = True
            records = yield_then_wait(records)
        shards.write_records(path, records)

    def train_run(name):
        work_directory = directory / "work"
        wsseg_tf.train(train_directory, directory / name, recipe=quick_recipe, work=work_directory)

    with pytest.MonkeyPatch.context() as patch, concurrent.futures.ThreadPoolExecutor() as pool:
        patch.setenv("WSSEG_CACHE", str(directory / "cache"))
        patch.setattr(executors, "write_records", write_synchronized)
        list(pool.map(train_run, ["a", "b"]))
    return directory


@pytest.fixture
def train_cached(
    run_command, concurrent_runs, cache_directory, train_directory, quick_recipe, tmp_path
):
    """A function that trains into `run`, on copies of a filled cache and work directory."""
    shutil.copytree(concurrent_runs / "cache", cache_directory)
    work_directory = shutil.copytree(concurrent_runs / "work", tmp_path / "work")
    default_flags = {"data": train_directory, "recipe": quick_recipe, "work": work_directory}

    def run_train(**flags):
        return run_command("train", out=tmp_path / "run", **default_flags | flags)

    return run_train


def test_concurrent_runs_can_share_the_cache_and_work_directory(concurrent_runs, trained_run):
    for name in ("a", "b"):
        assert read_png_files(concurrent_runs / name / "masks") == read_png_files(trained_run.masks)
    assert not find_temporary_files(concurrent_runs)


def test_locked_run_directory_is_rejected(train_cached, tmp_path):
    with lock_exclusive(tmp_path / "run"):
        assert "Another wsseg command is writing" in train_cached(status=2).err


def test_corrupt_features_are_reported_and_recomputed(
    train_cached, cache_directory, trained_run, tmp_path
):
    """A flipped bit is detected when training reads the file, and a truncation before that."""
    files_before = read_files(cache_directory)
    paths = sorted(cache_directory.rglob("*.tfrecord"), key=lambda path: path.stat().st_size)
    *_, truncated_path, flipped_path = paths
    flip_bit(flipped_path)
    assert f"{flipped_path} is corrupt" in train_cached(set="seed=1", status=2).err
    truncate_file(truncated_path)
    train_cached()
    assert read_files(cache_directory) == files_before
    assert read_png_files(tmp_path / "run" / "masks") == read_png_files(trained_run.masks)


@pytest.mark.parametrize("corrupt_file", [flip_bit, truncate_file])
def test_prepare_repairs_a_corrupt_shard(train_directory, tmp_path, corrupt_file):
    wsseg_tf.prepare(train_directory, tmp_path)
    files_before = read_files(tmp_path)
    shard_path = next(tmp_path.rglob("*.tfrecord"))
    corrupt_file(shard_path)
    with pytest.raises(ArtifactError, match=f"{shard_path.name} is (corrupt|missing or truncated)"):
        wsseg_tf.DataSource(tmp_path).read()
    wsseg_tf.prepare(train_directory, tmp_path)
    assert read_files(tmp_path) == files_before


def test_replaced_image_with_the_same_name_and_mtime_gets_a_new_mask(
    train_cached, concurrent_runs, train_directory, tmp_path
):
    data_directory = shutil.copytree(train_directory, tmp_path / "data")
    shutil.copytree(concurrent_runs / "a", tmp_path / "run")
    _, old_ground_truth = draw_squares(0, ["red"])
    image, ground_truth = draw_squares(300, ["red"])
    assert np.mean(ground_truth == old_ground_truth) < 0.7
    image_path = data_directory / "images" / "0.png"
    status = image_path.stat()
    write_file(image_path, encode_image(image))
    os.utime(image_path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert "other images" in train_cached(data=data_directory, status=2).err
    train_cached(data=data_directory, overwrite="true", set="feedback.rounds=0")
    labels = decode_labels((tmp_path / "run" / "masks" / "0.png").read_bytes())
    assert np.mean(labels == ground_truth) > 0.9


@requires_linux
def test_sigint_and_full_disk_leave_no_partial_output(
    train_cached, cache_directory, trained_run, tmp_path
):
    def assert_clean_failure(status, message):
        assert message in train_cached(status=status).err.splitlines()[-1]
        assert not (tmp_path / "run" / "masks").exists()
        assert not find_temporary_files(tmp_path)

    shutil.rmtree(cache_directory)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "encode_record", lambda _: signal.raise_signal(signal.SIGINT))
        assert_clean_failure(130, "Run the same command again to resume.")
    for directory_name, file_index in [("features", 0), ("features", 1), ("masks", 5)]:
        with pytest.MonkeyPatch.context() as patch:
            inject_full_disk(patch, directory_name, file_index)
            assert_clean_failure(2, "No space left on device")
    train_cached()
    assert read_png_files(tmp_path / "run" / "masks") == read_png_files(trained_run.masks)


@requires_linux
def test_killed_command_resumes_to_the_uninterrupted_result(tmp_path):
    """The tool fails if the result differs. Without `--commands`, it covers every method."""
    flags = [f"--out={tmp_path / 'kills'}", "--commands=prepare", "--kills=6", "--seed=0"]
    command = [sys.executable, "-m", "tools.kills", *flags]
    result = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "6 kills" in result.stdout
