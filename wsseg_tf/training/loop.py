"""The training loop that every network uses."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from wsseg_tf.ops.tracing import trace
from wsseg_tf.training.losses import SummedLoss


def run_training_loop(
    model: keras.Model,
    compute_loss: Callable[[keras.Model, Any], SummedLoss],
    batches: tf.data.Dataset,
    optimizer: keras.Optimizer,
    strategy: tf.distribute.Strategy,
) -> Iterator[float]:
    """Takes one gradient step per batch.

    Args:
        model: The network to train, created in the scope of `strategy`.
        compute_loss: Maps the model and a batch to its loss.
        batches: The global batches.
        optimizer: Created in the scope of `strategy`.
        strategy: Splits each batch among its devices. The loss is averaged over all of them.

    Yields:
        The mean loss of each batch.
    """
    with strategy.scope():
        optimizer.build(model.trainable_variables)

    def run_replica_step(batch: Any) -> tf.Tensor:
        with tf.GradientTape() as tape:
            total, target_count = compute_loss(model, batch)
            # Replicas hold unequal numbers of valid targets, so each divides by the global count.
            context = tf.distribute.get_replica_context()
            global_count = context.all_reduce("SUM", tf.stop_gradient(target_count))
            loss = total / tf.maximum(global_count, 1)
        variables = model.trainable_variables
        optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    # Each worker reads every batch and keeps its slice, so their number does not change a step.
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    distributed_batches = strategy.experimental_distribute_dataset(batches.with_options(options))

    def run_step(batch: Any) -> tf.Tensor:
        return strategy.reduce("SUM", strategy.run(run_replica_step, (batch,)), axis=None)

    # Calling the concrete function keeps TensorFlow from mistaking each training for a retrace.
    traced_step = trace(run_step).get_concrete_function(distributed_batches.element_spec)
    for batch in distributed_batches:
        yield float(traced_step(batch))
