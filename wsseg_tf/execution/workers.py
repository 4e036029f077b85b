"""The processes that `TF_CONFIG` names. All run the same command, synchronously."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from wsseg_tf.core.errors import ExecutionError
from wsseg_tf.execution.tensorflow_import import import_tensorflow

if TYPE_CHECKING:
    import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Workers:
    """A group of processes. By default, this process alone.

    Attributes:
        index: This process's rank.
        count: The number of processes.
        strategy: Their `MultiWorkerMirroredStrategy`, or None without `TF_CONFIG`.
        reduce_any: Waits for all workers, and returns whether any of them passed True.
    """

    index: int = 0
    count: int = 1
    strategy: "tf.distribute.Strategy | None" = None
    reduce_any: Callable[[bool], bool] = bool

    @property
    def is_chief(self) -> bool:
        """Whether this is the one process that writes the results."""
        return self.index == 0

    def wait_for_all(self) -> None:
        """Blocks until every worker has made this call."""
        self.reduce_any(False)


@contextlib.contextmanager
def join_workers() -> Iterator[Workers]:
    """Connects to the other workers. Without `TF_CONFIG`, TensorFlow is not imported.

    Raises:
        ExecutionError: If `TF_CONFIG` is invalid, or a worker stops during the block.
    """
    if not os.environ.get("TF_CONFIG"):
        yield Workers()
        return
    import_tensorflow()
    from tensorflow import errors

    try:
        yield _connect_workers()
    except (
        errors.AbortedError,
        errors.CancelledError,
        errors.DeadlineExceededError,
        errors.UnavailableError,
    ) as error:
        raise ExecutionError(
            "Another worker has stopped, or cannot be reached. Restart all workers to resume."
        ) from error


@functools.cache  # A process can join only once.
def _connect_workers() -> Workers:
    import tensorflow as tf

    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except (ValueError, TypeError, AttributeError, RuntimeError, tf.errors.UnknownError) as error:
        raise ExecutionError(f"Cannot join the workers of TF_CONFIG: {error}") from error

    @tf.function(input_signature=[tf.TensorSpec([])])
    def reduce_sum(value: tf.Tensor) -> tf.Tensor:
        return strategy.reduce("SUM", strategy.run(tf.identity, (value,)), axis=None)

    def reduce_any(value: bool) -> bool:
        return bool(reduce_sum(float(value)))

    jobs = resolver.cluster_spec().as_dict()
    chief_count = len(jobs.get("chief", ()))
    count = max(chief_count + len(jobs.get("worker", ())), 1)
    index = resolver.task_id + chief_count if resolver.task_type == "worker" else 0
    return Workers(index, count, strategy, reduce_any)
