import concurrent.futures
import functools
import threading

import pytest
import tensorflow as tf

from tests.support.progress import ProgressRecorder
from tests.support.stages import IntRecord, ListSource, SquareFunction, read_values
from wsseg_tf.core.progress import report_progress, track_phase
from wsseg_tf.execution.executors import DistributedExecutor, LocalExecutor, MapJob
from wsseg_tf.execution.sources import ZippedSource
from wsseg_tf.execution.stage import Stage
from wsseg_tf.execution.workers import Workers

SOURCE = ListSource([1, 2], [3, 4], [5])
SQUARES = [1, 4, 9, 16, 25]
BARRIER_TIMEOUT_SECONDS = 30


def create_job(directory):
    output = Stage(directory, "square", IntRecord).plan_output(SOURCE)
    return MapJob("square", SquareFunction(), ZippedSource((SOURCE,)), output)


def get_device_index():
    return tf.DeviceSpec.from_string(tf.identity(0.0).device).device_index


def run_workers(directories, indices=(0, 1, 2)):
    """Runs one worker per directory on a thread. Returns the job and the progress of each."""
    barrier = threading.Barrier(len(directories), timeout=BARRIER_TIMEOUT_SECONDS)

    def reduce_any(value):
        barrier.wait()
        return value

    def run_worker(worker_index, directory):
        workers = Workers(worker_index, len(directories), reduce_any=reduce_any)
        job = create_job(directory)
        recorder = ProgressRecorder()
        with report_progress(recorder), track_phase("Squaring", 5):
            executor = DistributedExecutor(workers, LocalExecutor())
            assert sorted(executor.write_shards(job, indices)) == list(indices)
        assert read_values(job.output) == SQUARES
        return job, recorder

    with concurrent.futures.ThreadPoolExecutor(len(directories)) as pool:
        return list(pool.map(run_worker, range(len(directories)), directories))


def test_local_executor_yields_each_requested_shard_when_it_is_complete(tmp_path):
    job = create_job(tmp_path)
    indices = LocalExecutor().write_shards(job, [2, 0])
    states = [(index, job.output.find_incomplete()) for index in indices]
    assert states == [(2, [0, 1]), (0, [1])]
    assert sorted(job.function.inputs) == [1, 2, 5]


def test_local_executor_builds_one_replica_per_device_and_alternates_between_them(tmp_path):
    replica_functions = {}

    def build_replica(stage_id):
        assert stage_id == "square"
        device_index = get_device_index()
        replica_functions[device_index] = SquareFunction()

        def call_replica(value):
            assert get_device_index() == device_index
            return replica_functions[device_index](value)

        return call_replica

    devices = [device.name for device in tf.config.list_logical_devices("CPU")]
    executor = LocalExecutor(devices, lambda stage_id: functools.partial(build_replica, stage_id))
    job = create_job(tmp_path)
    assert list(executor.write_shards(job, [0, 1, 2])) == [0, 1, 2]
    assert read_values(job.output) == SQUARES
    assert sorted(replica_functions[0].inputs) == [1, 3, 5]
    assert sorted(replica_functions[1].inputs) == [2, 4]
    assert not job.function.inputs


def test_local_executor_builds_no_replica_without_shards_to_write(tmp_path):
    executor = LocalExecutor(["/CPU:0"], lambda _: pytest.fail("No replica must be built."))
    assert list(executor.write_shards(create_job(tmp_path), [])) == []


def test_workers_with_a_shared_directory_divide_the_shards(tmp_path):
    results = run_workers([tmp_path, tmp_path])
    assert [sorted(job.function.inputs) for job, _ in results] == [[1, 2, 5], [3, 4]]
    for job, recorder in results:
        recorder.assert_complete()
        assert recorder.count_computed("Squaring") == len(job.function.inputs)


def test_workers_with_separate_directories_each_compute_every_shard(tmp_path):
    for job, recorder in run_workers([tmp_path / "first", tmp_path / "second"]):
        assert sorted(job.function.inputs) == [1, 2, 3, 4, 5]
        recorder.assert_complete()


def test_shard_assignment_does_not_depend_on_which_shards_are_complete(tmp_path):
    """Workers list the complete shards at different times, so their lists can differ."""
    list(LocalExecutor().write_shards(create_job(tmp_path), [0]))
    results = run_workers([tmp_path, tmp_path], indices=[1, 2])
    assert [sorted(job.function.inputs) for job, _ in results] == [[5], [3, 4]]


def test_worker_without_shards_to_write_still_waits_for_the_others(tmp_path):
    job = create_job(tmp_path)
    list(LocalExecutor().write_shards(job, [0, 1, 2]))
    barrier_calls = []
    executor = DistributedExecutor(Workers(1, 2, reduce_any=barrier_calls.append), LocalExecutor())
    assert list(executor.write_shards(job, [])) == []
    assert len(barrier_calls) == 1
