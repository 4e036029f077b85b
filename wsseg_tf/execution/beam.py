"""An executor that runs each stage as an Apache Beam pipeline. It needs the `beam` extra."""

import dataclasses
import itertools
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from wsseg_tf.core.errors import ExecutionError
from wsseg_tf.core.locations import format_location
from wsseg_tf.core.progress import update_progress
from wsseg_tf.execution.executors import MapJob, ReplicaFactory, StageFunction
from wsseg_tf.execution.shards import write_records
from wsseg_tf.execution.sources import Source, read_all

# Beam's own default downloads a binary.
_DEFAULT_RUNNER = "FnApiRunner"


@dataclasses.dataclass(frozen=True)
class BeamExecutor:
    """Sends each shard to one of Beam's workers.

    Attributes:
        options: Beam's command-line options.
        replica_factory: Builds a stage's function on each worker. Without it, the function itself
            must be picklable.
    """

    options: Sequence[str]
    replica_factory: ReplicaFactory | None = None

    def write_shards(self, job: MapJob, indices: Sequence[int]) -> Generator[int, None, None]:
        if not indices:
            return
        self._run_pipeline(job, indices)
        if set(indices).intersection(job.output.find_incomplete()):
            directory = format_location(job.output.paths[0].parent)
            raise ExecutionError(f"Beam's workers must share the directory {directory}.")
        for index in indices:
            update_progress(job.output.sizes[index])
            yield index

    def _run_pipeline(self, job: MapJob, indices: Sequence[int]) -> None:
        function = job.function
        if self.replica_factory is None:
            writer = _ShardWriter(lambda: function)
        else:
            writer = _ShardWriter(self.replica_factory(job.stage_id))
        tasks = [
            _ShardTask(job.output.files[index][0], job.inputs.select_shard(index))
            for index in indices
        ]
        try:
            options = PipelineOptions(list(self.options))
            runner = options.view_as(StandardOptions).runner or _DEFAULT_RUNNER
            with beam.Pipeline(runner, options) as pipeline:
                _ = pipeline | beam.Create(tasks) | job.stage_id >> beam.ParDo(writer)
        # Each runner has exceptions of its own, and an invalid option exits.
        except (Exception, SystemExit) as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise ExecutionError(f"Beam failed at '{job.stage_id}': {cause}") from error


@dataclasses.dataclass(frozen=True)
class _ShardTask:
    """Not a tuple: Beam checks a tuple's annotations, and cannot match a `Source` to a protocol."""

    output_path: Path
    inputs: Source[tuple[Any, ...]]


class _ShardWriter(beam.DoFn):
    """Idempotent, because a runner may repeat a task."""

    def __init__(self, build_function: Callable[[], StageFunction]) -> None:
        self._build_function = build_function

    def setup(self) -> None:
        self._function = self._build_function()

    def process(self, task: _ShardTask) -> None:
        write_records(task.output_path, itertools.starmap(self._function, read_all(task.inputs)))
