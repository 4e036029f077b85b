import dataclasses

import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.progress import ProgressRecorder
from tests.support.training import (
    build_linear_model,
    create_regression_task,
    get_scalar_weights,
    store_points,
)
from wsseg_tf.core.errors import ExecutionError
from wsseg_tf.core.progress import report_progress, track_phase
from wsseg_tf.training.trainer import Trainer

TASK = create_regression_task(steps=100)


class CacheMissError(Exception):
    """The trainer found no stored weights, and started to train."""


def raise_cache_miss():
    raise CacheMissError


STORED_ONLY_TASK = dataclasses.replace(TASK, build_model=raise_cache_miss)


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trainer")
    return Trainer(directory / "work", directory / "logs", seed=0)


@pytest.fixture(scope="module")
def points(trainer):
    return store_points(trainer.work_directory)


@pytest.fixture(scope="module", autouse=True)
def first_result(trainer, points):
    return trainer.fit("round 0: line", TASK, points, build_linear_model())


def test_second_fit_loads_the_stored_weights_and_reports_cached_steps(
    trainer, points, first_result
):
    model = build_linear_model()
    recorder = ProgressRecorder()
    with report_progress(recorder), track_phase("Training", TASK.schedule.steps):
        result = trainer.fit("round 0: line", STORED_ONLY_TASK, points, model)
    assert result.model is model
    assert get_scalar_weights(model) == pytest.approx([2, 1], abs=0.03)
    assert (result.fingerprint, result.loss) == (first_result.fingerprint, first_result.loss)
    recorder.assert_complete()
    assert recorder.count_computed("Training") == 0


def test_loss_is_written_to_tensorboard(trainer):
    accumulator = EventAccumulator(str(trainer.log_directory / "round_0_line")).Reload()
    losses = [tf.make_ndarray(event.tensor_proto) for event in accumulator.Tensors("loss")]
    assert losses[-1] < 0.01 < 1 < losses[0]


@pytest.mark.parametrize("changed", ["stage_id", "settings", "schedule", "seed", "data", "initial"])
def test_changed_input_does_not_reuse_the_stored_weights(trainer, points, first_result, changed):
    arguments = {"stage_id": "round 0: line", "task": STORED_ONLY_TASK, "source": points}
    schedule = TASK.schedule.model_copy(update={"learning_rate": 0.1})
    changes = {
        "stage_id": {"stage_id": "round 1: line"},
        "settings": {"task": dataclasses.replace(STORED_ONLY_TASK, settings="other")},
        "schedule": {"task": dataclasses.replace(STORED_ONLY_TASK, schedule=schedule)},
        "seed": {},
        "data": {"source": store_points(trainer.work_directory, slope=3)},
        "initial": {"initial": first_result},
    }
    if changed == "seed":
        trainer = dataclasses.replace(trainer, seed=1)
    with pytest.raises(CacheMissError):
        trainer.fit(model=build_linear_model(), **arguments | changes[changed])


def test_fit_continues_from_the_initial_weights_and_reports_each_step(
    trainer, points, first_result
):
    task = create_regression_task(steps=2, learning_rate=1e-4)
    recorder = ProgressRecorder()
    with report_progress(recorder), track_phase("Training", 2):
        result = trainer.fit("continued", task, points, build_linear_model(), first_result)
    expected = get_scalar_weights(first_result.model)
    assert get_scalar_weights(result.model) == pytest.approx(expected, abs=1e-3)
    assert recorder.count_computed("Training") == 2


def test_divergence_raises_and_stores_no_weights(trainer, points):
    task = create_regression_task(steps=20, learning_rate=1e30)
    paths = set(trainer.work_directory.iterdir())
    with pytest.raises(ExecutionError, match="'unstable' diverged"):
        trainer.fit("unstable", task, points, build_linear_model())
    assert set(trainer.work_directory.iterdir()) == paths
