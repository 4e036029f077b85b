"""An ordered, bounded parallel map on threads."""

import collections
import concurrent.futures
import math
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

import joblib
import threadpoolctl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Each worker holds a decoded image, so their number bounds memory. TensorFlow uses further cores.
_MAX_WORKER_COUNT = 8
_PENDING_ITEMS_PER_WORKER = 3


def count_workers() -> int:
    """Returns the number of threads that `parallel_map` uses."""
    core_count: int = joblib.cpu_count()
    return min(core_count, _MAX_WORKER_COUNT)


def count_threads_per_worker() -> int:
    """Returns the number of intra-op threads with which the workers fill all cores."""
    core_count: int = joblib.cpu_count()
    return math.ceil(core_count / _MAX_WORKER_COUNT)


def parallel_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item]
) -> Generator[_Result, None, None]:
    """Like `map`, on threads, and never more than a few items ahead of the consumer."""
    worker_count = count_workers()
    pool = concurrent.futures.ThreadPoolExecutor(worker_count)
    pending: collections.deque[concurrent.futures.Future[_Result]] = collections.deque()
    try:
        with threadpoolctl.threadpool_limits(1):
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > _PENDING_ITEMS_PER_WORKER * worker_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
