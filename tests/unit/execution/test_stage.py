import dataclasses
import os

import pytest
import tensorflow as tf

from tests.support.progress import ProgressRecorder
from tests.support.stages import (
    IntRecord,
    ListSource,
    SquareFunction,
    corrupt_last_payload,
    read_values,
)
from wsseg_tf.core.errors import ArtifactError, CancelledError
from wsseg_tf.core.locations import format_location, parse_location
from wsseg_tf.core.locks import is_locked
from wsseg_tf.core.progress import report_progress, track_phase
from wsseg_tf.core.version import VERSION
from wsseg_tf.execution.sources import read_all
from wsseg_tf.execution.stage import Stage
from wsseg_tf.execution.workers import Workers

SOURCE = ListSource([1, 2], [3, 4], [5])
SQUARES = [1, 4, 9, 16, 25]


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path, "square", IntRecord)


def map_squares(stage, source=SOURCE):
    """Returns the outputs, and the inputs that were computed."""
    function = SquareFunction()
    return read_values(stage.map(function, source)), sorted(function.inputs)


def reduce_squares(stage, source=SOURCE, workers=None):
    """Returns the sum of the squares, its fingerprint, and whether it was computed."""
    function = SquareFunction()

    def sum_squares():
        return IntRecord(sum(function(value).value for value in read_all(source)))

    record, fingerprint = stage.reduce(sum_squares, source, step_count=5, workers=workers)
    return record.value, fingerprint, bool(function.inputs)


def test_map_reuses_complete_shards(stage):
    assert map_squares(stage) == (SQUARES, [1, 2, 3, 4, 5])
    assert map_squares(stage) == (SQUARES, [])


def test_interrupted_map_resumes_after_the_last_complete_shard(stage):
    with pytest.raises(KeyboardInterrupt):
        stage.map(SquareFunction(interrupt_at=4), SOURCE)
    assert len(os.listdir(stage.directory)) == 1
    assert map_squares(stage) == (SQUARES, [3, 4, 5])


def test_changed_input_recomputes_only_its_shard(stage):
    map_squares(stage)
    assert map_squares(stage, ListSource([1, 2], [3, 6], [5])) == ([1, 4, 9, 36, 25], [3, 6])


@pytest.mark.parametrize("field", ["settings", "id", "version"])
def test_changed_stage_recomputes_every_shard(stage, field):
    map_squares(stage)
    assert map_squares(dataclasses.replace(stage, **{field: "other"}))[1] == [1, 2, 3, 4, 5]


def test_default_version_is_the_release(stage):
    assert stage.version == VERSION


def test_truncated_shard_is_recomputed(stage):
    path = stage.map(SquareFunction(), SOURCE).paths[1]
    path.write_bytes(path.read_bytes()[:-5])
    assert map_squares(stage) == (SQUARES, [3, 4])


def test_corrupt_shard_raises_once_and_is_then_recomputed(stage):
    corrupt_last_payload(stage.map(SquareFunction(), SOURCE).paths[1])
    with pytest.raises(ArtifactError, match="Run the command again"):
        map_squares(stage)
    assert map_squares(stage) == (SQUARES, [3, 4])


def test_map_takes_one_item_of_each_source_and_depends_on_all(stage):
    def subtract_values(first, second):
        return IntRecord(first - second)

    zeros = ListSource([0, 0], [0, 0], [0])
    assert read_values(stage.map(subtract_values, SOURCE, zeros)) == [1, 2, 3, 4, 5]
    assert read_values(stage.map(subtract_values, SOURCE, SOURCE)) == [0] * 5


def test_map_of_an_empty_source_is_empty(stage):
    assert map_squares(stage, ListSource()) == ([], [])


def test_plan_output_returns_the_shards_of_map_without_writing(stage):
    planned = stage.plan_output(SOURCE)
    assert not os.listdir(stage.directory)
    assert stage.map(SquareFunction(), SOURCE) == planned


def test_map_reports_reused_records_as_cached(stage):
    map_squares(stage, SOURCE.select_shard(1))
    recorder = ProgressRecorder()
    with report_progress(recorder), track_phase("Squaring", 5):
        map_squares(stage)
    recorder.assert_complete()
    assert recorder.count_computed("Squaring") == 3


def test_cancelled_map_keeps_complete_shards_and_releases_the_lock(stage):
    with (
        pytest.raises(CancelledError),
        report_progress(lambda progress: progress.completed < 3),
        track_phase("Squaring", 5),
    ):
        map_squares(stage)
    assert not is_locked(stage.directory)
    assert map_squares(stage) == (SQUARES, [3, 4, 5])


def test_stream_yields_reused_shards_first_and_each_record_once(stage):
    map_squares(stage, SOURCE.select_shard(1))
    function = SquareFunction()
    assert [record.value for record in stage.stream(function, SOURCE)] == [9, 16, 1, 4, 25]
    assert sorted(function.inputs) == [1, 2, 5]


def test_stream_yields_a_shard_before_the_next_is_written(stage):
    records = stage.stream(SquareFunction(), SOURCE)
    assert next(records) == IntRecord(1)
    assert stage.plan_output(SOURCE).find_incomplete() == [1, 2]
    assert is_locked(stage.directory)
    records.close()
    assert not is_locked(stage.directory)
    assert map_squares(stage) == (SQUARES, [3, 4, 5])


def test_reduce_covers_every_item_and_is_computed_once(stage):
    total, fingerprint, was_computed = reduce_squares(stage)
    assert (total, was_computed) == (55, True)
    assert reduce_squares(stage) == (55, fingerprint, False)


def test_reduce_depends_on_the_source_and_the_settings(stage):
    results = [
        reduce_squares(stage),
        reduce_squares(stage, ListSource([1, 2], [3, 4], [6])),
        reduce_squares(dataclasses.replace(stage, settings="other")),
    ]
    totals, fingerprints, were_computed = zip(*results, strict=True)
    assert totals == (55, 66, 55)
    assert len(set(fingerprints)) == 3
    assert all(were_computed)


def test_reused_reduce_reports_its_steps_as_cached(stage):
    reduce_squares(stage)
    recorder = ProgressRecorder()
    with report_progress(recorder), track_phase("Summing", 5):
        reduce_squares(stage)
    recorder.assert_complete()
    assert recorder.count_computed("Summing") == 0


def test_reduce_runs_again_if_another_worker_lacks_the_record(stage):
    """The function may use collective ops, so all workers must call it or none."""
    missing_flags = []

    def reduce_any(is_missing):
        missing_flags.append(is_missing)
        return True

    _, fingerprint, _ = reduce_squares(stage)
    workers = Workers(count=2, reduce_any=reduce_any)
    assert reduce_squares(stage, workers=workers) == (55, fingerprint, True)
    assert missing_flags == [False]


def test_stage_at_a_url_resumes_and_leaves_no_partial_file(tmp_path):
    """`ram://` is TensorFlow's file system in this process's memory."""
    stage = Stage(parse_location(f"ram://{tmp_path.name}/work"), "square", IntRecord)
    with pytest.raises(KeyboardInterrupt):
        stage.map(SquareFunction(interrupt_at=4), SOURCE)
    assert len(tf.io.gfile.listdir(format_location(stage.directory))) == 1
    assert map_squares(stage) == (SQUARES, [3, 4, 5])
