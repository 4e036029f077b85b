"""Small training problems, for the tests on one device and on two."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tests.support.stages import store_shards
from wsseg_tf.config.base import CaffeSchedule, Schedule
from wsseg_tf.models.vgg16 import Convolution
from wsseg_tf.training.loop import run_training_loop
from wsseg_tf.training.losses import SummedLoss
from wsseg_tf.training.optimizers import build_optimizer
from wsseg_tf.training.trainer import TrainingTask

# The kernel and the bias after `run_caffe_sgd`, by layer name. The kernel of fc7 moves by
# 0.1 (1 + 0.5), and then by half of that plus 0.01 (1 + 0.5 * 0.85).
EXPECTED_CAFFE_WEIGHTS = {"fc7": [0.76075, 0.68], "fc8": [-1.325, -2.2]}


class Point(NamedTuple):
    """Each field is float32 [1]."""

    x: np.ndarray
    y: np.ndarray
    valid_mask: np.ndarray


def build_linear_model():
    return keras.Sequential([keras.Input([1]), keras.layers.Dense(1, kernel_initializer="zeros")])


def get_scalar_weights(model):
    return [weight.item() for weight in model.get_weights()]


def compute_squared_error(model, batch):
    errors = (model(tf.ensure_shape(batch.x, [None, 1])) - batch.y) ** 2
    return SummedLoss(tf.reduce_sum(errors * batch.valid_mask), tf.reduce_sum(batch.valid_mask))


def store_points(directory, slope=2):
    """Returns one shard of 8 points on the line y = slope * x + 1."""
    x_values = np.linspace(-1, 1, 8, dtype=np.float32)[:, None]
    return store_shards(directory, [Point(x, slope * x + 1, np.ones_like(x)) for x in x_values])


def create_regression_task(steps, batch=8, learning_rate=0.2):
    return TrainingTask(
        build_model=build_linear_model,
        make_examples=lambda dataset, seed: dataset,
        compute_loss=compute_squared_error,
        schedule=Schedule(steps=steps, batch=batch, learning_rate=learning_rate, weight_decay=0),
        settings=None,
    )


def run_sgd_step(strategy, valid_mask):
    """Returns the loss, and then the kernel and the bias after one step on four points."""
    points = Point(*np.float32([[1, 2, 3, 4], [3, 6, 9, 3], valid_mask])[..., None])
    with strategy.scope():
        model = build_linear_model()
        optimizer = keras.optimizers.SGD(0.1)
    batches = tf.data.Dataset.from_tensor_slices(points).batch(4)
    (loss,) = run_training_loop(model, compute_squared_error, batches, optimizer, strategy)
    return [loss, *get_scalar_weights(model)]


def run_caffe_sgd(strategy, layer_name):
    """Returns the kernel and the bias after two steps with gradients of 1, at rates 0.1, 0.01."""
    schedule = CaffeSchedule(
        steps=2,
        batch=2,
        learning_rate=0.1,
        weight_decay=0.5,
        optimiser="sgd",
        momentum=0.5,
        decay_steps=1,
    )
    with strategy.scope():
        weights = (np.ones((1, 1, 1, 1)), np.ones(1))
        model = keras.Sequential([Convolution(layer_name, weights, "float32")])
        optimizer = build_optimizer(schedule)

    def compute_loss(model, batch):
        return SummedLoss(tf.reduce_sum(model.layers[0](batch)), tf.reduce_sum(batch))

    batches = tf.data.Dataset.from_tensor_slices(np.ones((4, 1, 1, 1), np.float32)).batch(2)
    list(run_training_loop(model, compute_loss, batches, optimizer, strategy))
    return get_scalar_weights(model)
