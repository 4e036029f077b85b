"""Optimizers and their learning-rate schedules."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from wsseg_tf.config.base import CaffeSchedule, Schedule

_WARMUP_FRACTION = 0.1
_INITIAL_RATE_DIVISOR = 25
_NEW_LAYER_RATE_MULTIPLIER = 10
_BIAS_RATE_MULTIPLIER = 2


def build_optimizer(schedule: Schedule) -> keras.Optimizer:
    """Returns Caffe's SGD if `schedule` asks for it, and otherwise AdamW."""
    if isinstance(schedule, CaffeSchedule) and schedule.optimiser == "sgd":
        return CaffeSgd(schedule)
    return _build_adamw(schedule)


class CaffeSgd(keras.optimizers.SGD):
    """Momentum on `multiplier * (gradient + weight_decay * weight)`, with step decay of the rate.

    Keras's own weight decay bypasses the momentum, which makes it about ten times weaker. As in
    DeepLab, biases have twice the learning rate and no weight decay, and the newly initialized
    layer fc8 has ten times the learning rate.
    """

    def __init__(self, schedule: CaffeSchedule) -> None:
        learning_rate = keras.optimizers.schedules.ExponentialDecay(
            schedule.learning_rate, schedule.decay_steps, decay_rate=0.1, staircase=True
        )
        super().__init__(learning_rate, schedule.momentum)
        self._l2_coefficient = schedule.weight_decay

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._is_bias = [variable.name == "bias" for variable in variables]
        self._is_new_layer = ["fc8" in variable.path.split("/") for variable in variables]

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        multiplier = _NEW_LAYER_RATE_MULTIPLIER if self._is_new_layer[index] else 1
        if self._is_bias[index]:
            multiplier *= _BIAS_RATE_MULTIPLIER
        else:
            gradient += self._l2_coefficient * variable
        # One fused pass over the weights, where Keras's own step makes five.
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=self.momentums[index].value.handle,
            lr=multiplier * learning_rate,
            grad=gradient,
            momentum=self.momentum,
        )


def _build_adamw(schedule: Schedule) -> keras.Optimizer:
    """Linear warmup, cosine decay, and no weight decay on biases."""
    warmup_steps = int(schedule.steps * _WARMUP_FRACTION)
    learning_rate = keras.optimizers.schedules.CosineDecay(
        schedule.learning_rate / _INITIAL_RATE_DIVISOR,
        schedule.steps - warmup_steps,
        warmup_target=schedule.learning_rate,
        warmup_steps=warmup_steps,
    )
    optimizer = keras.optimizers.AdamW(learning_rate, weight_decay=schedule.weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer
