"""The stage: the one unit of long work. It is content-addressed, atomic and resumable.

Each output shard is named by a fingerprint of the stage and of the input shards that it is computed
from, and appears atomically. So a shard that exists is complete and current, and one whose input
has changed is never looked up again.
"""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from wsseg_tf.core.fingerprints import compute_fingerprint
from wsseg_tf.core.locations import is_url
from wsseg_tf.core.locks import lock_shared
from wsseg_tf.core.progress import update_progress
from wsseg_tf.core.records import Record
from wsseg_tf.core.version import VERSION
from wsseg_tf.execution.executors import Executor, LocalExecutor, MapJob
from wsseg_tf.execution.shards import Shards, read_records, write_records
from wsseg_tf.execution.sources import Source, ZippedSource
from wsseg_tf.execution.workers import Workers

_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")


@dataclasses.dataclass(frozen=True)
class Stage(Generic[Record]):
    """A computation that depends on nothing but its settings and its input sources.

    Attributes:
        directory: Where its shards are stored: a local path or a URL.
        id: Names it in fingerprints, and selects its function on other devices and machines.
        record_type: The fields of its output.
        settings: All that the function depends on, in a form that `compute_fingerprint` takes.
        executor: Where `map` and `stream` run.
        version: Of the function's code. By default, each release computes its own results.
    """

    directory: Path
    id: str
    record_type: type[Record]
    settings: object = None
    executor: Executor = dataclasses.field(default_factory=LocalExecutor)
    version: str | int = VERSION

    @overload
    def map(self, function: Callable[[_A], Record], a: Source[_A], /) -> Shards[Record]: ...

    @overload
    def map(
        self, function: Callable[[_A, _B], Record], a: Source[_A], b: Source[_B], /
    ) -> Shards[Record]: ...

    @overload
    def map(
        self,
        function: Callable[[_A, _B, _C], Record],
        a: Source[_A],
        b: Source[_B],
        c: Source[_C],
        /,
    ) -> Shards[Record]: ...

    @overload
    def map(
        self,
        function: Callable[[_A, _B, _C, _D], Record],
        a: Source[_A],
        b: Source[_B],
        c: Source[_C],
        d: Source[_D],
        /,
    ) -> Shards[Record]: ...

    def map(self, function: Callable[..., Record], /, *sources: Source[Any]) -> Shards[Record]:
        """Computes one record per image, in parallel. Complete shards are reused.

        Args:
            function: Takes one item of each source.
            *sources: The inputs.

        Returns:
            The output, sharded like the inputs.
        """
        job = self._create_job(function, sources)
        collections.deque(self._run_job(job), maxlen=0)
        return job.output

    def stream(
        self, function: Callable[..., Record], /, *sources: Source[Any]
    ) -> Generator[Record, None, None]:
        """Like `map`, but yields each shard's records as soon as it is complete, in any order."""
        job = self._create_job(function, sources)
        with contextlib.closing(self._run_job(job)) as indices:
            yield from job.output.read(indices)

    def reduce(
        self,
        function: Callable[[], Record],
        source: Source[Any],
        step_count: int,
        workers: Workers | None = None,
    ) -> tuple[Record, str]:
        """Computes one record from all of `source`, unless it is stored.

        Args:
            function: Reads `source`, and reports `step_count` units of progress.
            source: The input.
            step_count: The progress to report if the record is stored.
            workers: If `function` uses collective ops, the workers that must all call it.

        Returns:
            The record and its fingerprint.
        """
        path = self.store(function, source.fingerprints, step_count, workers)
        (record,) = read_records(path, self.record_type)
        return record, path.stem

    def store(
        self,
        function: Callable[[], Record],
        input_fingerprints: Sequence[str] = (),
        step_count: int = 0,
        workers: Workers | None = None,
    ) -> Path:
        """Like `reduce`, but returns the file of the record without reading it."""
        path = self._get_path(input_fingerprints)
        is_missing = bool(Shards(self.record_type, [[path]], [1]).find_incomplete())
        if (workers or Workers()).reduce_any(is_missing):
            with lock_shared(self.directory):
                write_records(path, [function()])
        else:
            update_progress(step_count, cached=True)
        return path

    def plan_output(self, *sources: Source[Any]) -> Shards[Record]:
        """Returns the shards that `map` would write, whether or not they exist."""
        inputs: ZippedSource[*tuple[Any, ...]] = ZippedSource(sources)
        files = [[self._get_path(fingerprint)] for fingerprint in inputs.fingerprints]
        return Shards(self.record_type, files, inputs.sizes)

    def _create_job(
        self, function: Callable[..., Record], sources: tuple[Source[Any], ...]
    ) -> MapJob:
        return MapJob(self.id, function, ZippedSource(sources), self.plan_output(*sources))

    def _run_job(self, job: MapJob) -> Generator[int, None, None]:
        """Yields the index of every shard once it is complete."""
        incomplete = job.output.find_incomplete()
        complete = sorted(set(range(len(job.output.sizes))).difference(incomplete))
        update_progress(sum(job.output.sizes[index] for index in complete), cached=True)
        yield from complete
        with lock_shared(self.directory):
            yield from self.executor.write_shards(job, incomplete)

    def _get_path(self, input_fingerprint: object) -> Path:
        name = compute_fingerprint(self._fingerprint, input_fingerprint)
        return self._absolute_directory / f"{name}.tfrecord"

    @functools.cached_property
    def _absolute_directory(self) -> Path:
        """Beam's workers have other working directories."""
        return self.directory if is_url(self.directory) else self.directory.absolute()

    @functools.cached_property
    def _fingerprint(self) -> str:
        return compute_fingerprint(self.version, self.id, self.settings)
