"""Rebuilds a model's stage functions on other devices, or on Beam's workers."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wsseg_tf.config.base import Recipe
from wsseg_tf.config.loading import apply_prediction_settings
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.devices import log_devices
from wsseg_tf.execution.executors import Executor, StageFunction
from wsseg_tf.execution.shards import read_records
from wsseg_tf.execution.stage import Stage
from wsseg_tf.pipelines.mask_stages import get_stage_functions
from wsseg_tf.pipelines.model import Model, build_model


class _CheckpointRecord(NamedTuple):
    config: bytes
    weights: bytes


class _HeadRecord(NamedTuple):
    weights: list[np.ndarray]


@dataclasses.dataclass(frozen=True)
class _ReplicaSpec:
    """Plain values that can be pickled, unlike networks."""

    recipe: Recipe
    classes: tuple[str, ...]
    stage_id: str

    def build_function(
        self, checkpoint_directory: Path, head_weights: Sequence[np.ndarray]
    ) -> StageFunction:
        model = build_model(self.recipe, self.classes, checkpoint_directory)
        model.method.head.set_weights(head_weights)
        return get_stage_functions(model)[self.stage_id]

    def build_function_from_records(self, checkpoint_path: Path, head_path: Path) -> StageFunction:
        from wsseg_tf.models.checkpoints import CONFIG_FILE, WEIGHTS_FILE

        (checkpoint,) = read_records(checkpoint_path, _CheckpointRecord)
        (head,) = read_records(head_path, _HeadRecord)
        # Layers that load later are read from a file that stays open.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            Path(directory, CONFIG_FILE).write_bytes(checkpoint.config)
            Path(directory, WEIGHTS_FILE).write_bytes(checkpoint.weights)
            return self.build_function(Path(directory), head.weights)


def create_model_executor(model: Model, cluster: Cluster, work_directory: Path) -> Executor:
    """Returns an executor that replicates `model`, with the weights that it has as a stage starts.

    Args:
        model: The networks that the stages use.
        cluster: The devices, workers and Beam options.
        work_directory: Where the weights are stored for Beam's workers.
    """
    from wsseg_tf.models.precision import describe_arithmetic, resolve_precision

    if cluster.beam_options is None:
        log_devices(describe_arithmetic(model.recipe.trunk.precision))
    # Fingerprints hold this machine's precision, so another machine must not choose its own.
    precision = resolve_precision(model.recipe.trunk.precision)
    recipe = apply_prediction_settings(model.recipe, {"trunk.precision": precision})

    def create_builder(stage_id: str) -> Callable[[], StageFunction]:
        spec = _ReplicaSpec(recipe, model.classes, stage_id)
        if cluster.beam_options is None:
            head_weights = model.method.head.get_weights()
            return functools.partial(spec.build_function, model.checkpoint_directory, head_weights)
        paths = _store_weights(model, work_directory)
        return functools.partial(spec.build_function_from_records, *paths)

    return cluster.create_executor(create_builder)


def _store_weights(model: Model, directory: Path) -> tuple[Path, Path]:
    """Returns the record files of the checkpoint and of the head."""
    from wsseg_tf.models.checkpoints import CONFIG_FILE, WEIGHTS_FILE

    def read_checkpoint() -> _CheckpointRecord:
        config = (model.checkpoint_directory / CONFIG_FILE).read_bytes()
        return _CheckpointRecord(config, (model.checkpoint_directory / WEIGHTS_FILE).read_bytes())

    def read_head() -> _HeadRecord:
        return _HeadRecord(model.method.head.get_weights())

    checkpoint = Stage(directory, "checkpoint", _CheckpointRecord, model.method.trunk.fingerprint)
    head = Stage(directory, "head", _HeadRecord, model.compute_fingerprint())
    return checkpoint.store(read_checkpoint), head.store(read_head)
