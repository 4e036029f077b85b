"""The devices, workers and Beam options of one call, and the executor that they imply."""

import dataclasses
import functools
import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.execution.executors import (
    DistributedExecutor,
    Executor,
    LocalExecutor,
    ReplicaFactory,
)
from wsseg_tf.execution.tensorflow_import import import_tensorflow
from wsseg_tf.execution.workers import Workers

if TYPE_CHECKING:
    import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Cluster:
    """The compute resources. By default, this process with all of its GPUs.

    Attributes:
        workers: The processes that make the same call.
        beam_options: Apache Beam's options, if per-image stages are to run on it.

    Raises:
        ParameterError: If there are `beam_options` and Beam is not installed.
    """

    workers: Workers = dataclasses.field(default_factory=Workers)
    beam_options: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.beam_options is not None and importlib.util.find_spec("apache_beam") is None:
            raise ParameterError(
                hint="`beam` needs Apache Beam. Install the extra: pip install '.[beam]'"
            )

    @property
    def strategy(self) -> "tf.distribute.Strategy":
        """The workers' strategy, or else the caller's, or else one over all GPUs."""
        import_tensorflow()
        import tensorflow as tf

        if self.workers.strategy is not None:
            return self.workers.strategy
        gpus = tuple(gpu.name for gpu in tf.config.list_logical_devices("GPU"))
        if len(gpus) > 1 and not tf.distribute.has_strategy():
            return get_mirrored_strategy(gpus)
        return tf.distribute.get_strategy()

    def create_executor(self, replica_factory: ReplicaFactory | None = None) -> Executor:
        """Returns the executor for stages whose functions `replica_factory` can rebuild.

        Without a factory, the functions must be picklable and use no network.
        """
        executor: Executor
        if self.beam_options is not None:
            from wsseg_tf.execution.beam import BeamExecutor

            executor = BeamExecutor(self.beam_options, replica_factory)
        elif replica_factory and self.strategy.num_replicas_in_sync > self.workers.count:
            executor = LocalExecutor(self.strategy.extended.worker_devices, replica_factory)
        else:
            executor = LocalExecutor()
        if self.workers.count > 1:
            return DistributedExecutor(self.workers, executor)
        return executor


@functools.cache
def get_mirrored_strategy(devices: tuple[str, ...]) -> "tf.distribute.Strategy":
    """Returns the process's one strategy for `devices`. A second's collective keys would clash."""
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(devices)
