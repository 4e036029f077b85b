"""Executors: where the shards of a stage are computed. `execution.beam` has a third."""

import contextlib
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.progress import update_progress
from wsseg_tf.execution.shards import Shards, write_records
from wsseg_tf.execution.sources import Source
from wsseg_tf.execution.workers import Workers

# Maps one item of each input source to one output record.
StageFunction = Callable[..., NamedTuple]
# Maps a stage's id to a picklable builder of its function, with networks of its own.
ReplicaFactory = Callable[[str], Callable[[], StageFunction]]


@dataclasses.dataclass(frozen=True)
class MapJob:
    """Applies `function` to each tuple of `inputs`. Each shard of `output` is one file."""

    stage_id: str
    function: StageFunction
    inputs: Source[tuple[Any, ...]]
    output: Shards[Any]


class Executor(Protocol):
    """Computes shards, and reports one unit of progress per record."""

    def write_shards(self, job: MapJob, indices: Sequence[int]) -> Generator[int, None, None]:
        """Writes the shards at `indices`, and yields each index when its shard is complete."""


@dataclasses.dataclass(frozen=True)
class LocalExecutor:
    """Runs on this process's threads.

    Images differ in size and need Python between ops, so they go to the devices round-robin.
    `strategy.run` would keep the devices in lockstep.

    Attributes:
        devices: The TensorFlow devices, if there are several.
        replica_factory: Builds a stage's function for each of `devices`.
    """

    devices: Sequence[str] = ()
    replica_factory: ReplicaFactory | None = None

    def write_shards(self, job: MapJob, indices: Sequence[int]) -> Generator[int, None, None]:
        if not indices:
            return
        functions = itertools.cycle(self._build_replicas(job))
        calls = (functools.partial(next(functions), *items) for items in job.inputs.read(indices))
        # One stream for all shards, so that no thread is idle at the end of each.
        with contextlib.closing(parallel_map(operator.call, calls)) as records:
            for index in indices:
                (path,) = job.output.files[index]
                shard_records = itertools.islice(records, job.output.sizes[index])
                write_records(path, _track_records(shard_records))
                yield index

    def _build_replicas(self, job: MapJob) -> list[StageFunction]:
        if not self.devices or self.replica_factory is None:
            return [job.function]
        build_replica = functools.partial(_build_on_device, self.replica_factory(job.stage_id))
        # On threads, which are outside the scope of any strategy.
        return list(parallel_map(build_replica, self.devices))


@dataclasses.dataclass(frozen=True)
class DistributedExecutor:
    """Divides the shards among `workers`, each of which runs its own on `executor`."""

    workers: Workers
    executor: Executor

    def write_shards(self, job: MapJob, indices: Sequence[int]) -> Generator[int, None, None]:
        own_indices = [i for i in indices if i % self.workers.count == self.workers.index]
        yield from self.executor.write_shards(job, own_indices)
        self.workers.wait_for_all()
        # Empty, unless the workers do not share the directory.
        remaining_indices = job.output.find_incomplete()
        yield from self.executor.write_shards(job, remaining_indices)
        for index in sorted(set(indices).difference(own_indices, remaining_indices)):
            update_progress(job.output.sizes[index], cached=True)
            yield index


def _track_records(records: Iterable[NamedTuple]) -> Iterator[NamedTuple]:
    for record in records:
        update_progress()
        yield record


def _build_on_device(build_function: Callable[[], StageFunction], device: str) -> StageFunction:
    import tensorflow as tf

    with tf.device(device):
        function = build_function()

    def call_on_device(*items: object) -> NamedTuple:
        with tf.device(device):
            return function(*items)

    return call_on_device
