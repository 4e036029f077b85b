"""Training with `MirroredStrategy` on two logical CPUs gives the results of one device."""

import pytest
import tensorflow as tf

from tests.support.training import (
    EXPECTED_CAFFE_WEIGHTS,
    build_linear_model,
    create_regression_task,
    get_scalar_weights,
    run_caffe_sgd,
    run_sgd_step,
    store_points,
)
from wsseg_tf.execution.cluster import Cluster, get_mirrored_strategy
from wsseg_tf.execution.workers import Workers
from wsseg_tf.training.trainer import Trainer


@pytest.fixture
def mirrored_strategy():
    devices = tuple(device.name for device in tf.config.list_logical_devices("CPU"))
    strategy = get_mirrored_strategy(devices)
    assert strategy.num_replicas_in_sync == 2
    return strategy


def test_step_matches_a_manual_gradient_with_unequal_target_counts(mirrored_strategy):
    """The first replica has two valid targets, and the second has one."""
    result = run_sgd_step(mirrored_strategy, valid_mask=[1, 1, 0, 1])
    assert result == pytest.approx([18, 1.8, 0.8], abs=1e-5)


@pytest.mark.parametrize(("layer_name", "expected"), EXPECTED_CAFFE_WEIGHTS.items())
def test_caffe_sgd_matches_a_manual_calculation(mirrored_strategy, layer_name, expected):
    assert run_caffe_sgd(mirrored_strategy, layer_name) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("batch", [1, 3])
def test_indivisible_batch_trains_as_on_one_device(mirrored_strategy, tmp_path, batch):
    points = store_points(tmp_path)
    task = create_regression_task(steps=5, batch=batch)

    def fit_weights(strategy):
        directory = tmp_path / str(strategy.num_replicas_in_sync)
        trainer = Trainer(directory, directory, seed=0, cluster=Cluster(Workers(strategy=strategy)))
        return get_scalar_weights(trainer.fit("line", task, points, build_linear_model()).model)

    expected = fit_weights(tf.distribute.get_strategy())
    assert fit_weights(mirrored_strategy) == pytest.approx(expected, abs=1e-5)
