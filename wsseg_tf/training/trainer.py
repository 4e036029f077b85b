"""Training as a stage: weights that have been trained are not trained again."""

import contextlib
import dataclasses
import functools
import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import keras
import numpy as np
import tensorflow as tf

from wsseg_tf.artifacts.run_directory import SUMMARY_SUFFIX, delete_summaries
from wsseg_tf.config.base import Schedule
from wsseg_tf.core.errors import ExecutionError
from wsseg_tf.core.progress import update_progress
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.sources import Source
from wsseg_tf.execution.stage import Stage
from wsseg_tf.training.input_pipeline import stream_records, translate_read_errors
from wsseg_tf.training.loop import run_training_loop
from wsseg_tf.training.losses import SummedLoss
from wsseg_tf.training.optimizers import build_optimizer

Model = TypeVar("Model", bound=keras.Model)

_SUMMARY_INTERVAL_STEPS = 10


@dataclasses.dataclass(frozen=True)
class TrainingTask(Generic[Model]):
    """What to train, and how.

    Attributes:
        build_model: Returns the model with its initial weights.
        make_examples: Maps an endless dataset of stored records, and a seed, to single examples.
        compute_loss: Maps the model and a batch of examples to its loss.
        schedule: The step count, the batch size and the optimizer's settings.
        settings: All else that the three functions depend on.
    """

    build_model: Callable[[], Model]
    make_examples: Callable[[tf.data.Dataset, int], tf.data.Dataset]
    compute_loss: Callable[[Model, Any], SummedLoss]
    schedule: Schedule
    settings: object


@dataclasses.dataclass(frozen=True)
class FitResult(Generic[Model]):
    """A trained `model`, a `fingerprint` of its weights, and its mean `loss` in the last 10%."""

    model: Model
    fingerprint: str
    loss: float


class _TrainedWeights(NamedTuple):
    weights: list[np.ndarray]
    loss: np.ndarray


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Runs training tasks.

    Attributes:
        work_directory: Where trained weights and other stages' results are stored.
        log_directory: Where TensorBoard summaries are written.
        seed: The run's seed.
        cluster: The devices and workers to train on.
    """

    work_directory: Path
    log_directory: Path
    seed: int
    cluster: Cluster = dataclasses.field(default_factory=Cluster)

    def fit(
        self,
        stage_id: str,
        task: TrainingTask[Model],
        source: Source[Any],
        model: Model,
        initial: FitResult[Model] | None = None,
    ) -> FitResult[Model]:
        """Trains a network, or loads the result of the same training. Reports progress per step.

        Args:
            stage_id: Names the stage and its TensorBoard directory, and seeds its input pipeline.
            task: What to train.
            source: The stored records to train on, as `stream_records` takes them.
            model: Receives the trained weights. It may be `initial.model`.
            initial: The training to continue from, in place of the task's initial weights.

        Raises:
            ExecutionError: If the loss is not finite.
        """
        settings = (task.settings, task.schedule, self.seed, initial and initial.fingerprint)
        stage = Stage(self.work_directory, stage_id, _TrainedWeights, settings)
        train = functools.partial(self._train_model, stage_id, task, source, initial)
        record, fingerprint = stage.reduce(train, source, task.schedule.steps, self.cluster.workers)
        model.set_weights(record.weights)
        return FitResult(model, fingerprint, float(record.loss))

    def _train_model(
        self,
        stage_id: str,
        task: TrainingTask[Model],
        source: Source[Any],
        initial: FitResult[Model] | None,
    ) -> _TrainedWeights:
        schedule = task.schedule
        strategy = self.cluster.strategy
        if schedule.batch < strategy.num_replicas_in_sync:
            strategy = tf.distribute.get_strategy()  # Too small to split among the devices.
        with strategy.scope():
            model = task.build_model()
            optimizer = build_optimizer(schedule)
            if initial:
                model.set_weights(initial.model.get_weights())

        seed = zlib.crc32(f"{self.seed} {stage_id}".encode()) >> 1
        examples = task.make_examples(stream_records(source, seed), seed)
        # A static batch size is split evenly among devices. The dataset is endless, so no example
        # is dropped.
        batches = examples.batch(schedule.batch, drop_remainder=True)
        batches = batches.take(schedule.steps).prefetch(2)

        losses = []
        with (
            translate_read_errors(source),
            contextlib.closing(self._create_summary_writer(stage_id)) as summary_writer,
        ):
            steps = run_training_loop(model, task.compute_loss, batches, optimizer, strategy)
            for step, loss in enumerate(steps):
                if not math.isfinite(loss):
                    raise ExecutionError(
                        f"'{stage_id}' diverged at step {step}. Lower its learning_rate."
                    )
                losses.append(loss)
                if step % _SUMMARY_INTERVAL_STEPS == 0:
                    with summary_writer.as_default(step):
                        tf.summary.scalar("loss", np.mean(losses[-_SUMMARY_INTERVAL_STEPS:]))
                        tf.summary.scalar("learning_rate", optimizer.learning_rate)
                update_progress()
        final_losses = losses[-max(1, len(losses) // 10) :]
        return _TrainedWeights(model.get_weights(), np.asarray(np.mean(final_losses)))

    def _create_summary_writer(self, stage_id: str) -> tf.summary.SummaryWriter:
        if not self.cluster.workers.is_chief:
            return tf.summary.create_noop_writer()
        directory = self.log_directory / stage_id.replace(":", "").replace(" ", "_")
        delete_summaries(directory)  # Those of an interrupted attempt.
        return tf.summary.create_file_writer(str(directory), filename_suffix=SUMMARY_SUFFIX)
