import itertools
import threading

import joblib
import pytest

from wsseg_tf.core.parallel import count_threads_per_worker, count_workers, parallel_map


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)


@pytest.mark.parametrize(
    ("core_count", "worker_count", "thread_count"), [(1, 1, 1), (8, 8, 1), (9, 8, 2), (64, 8, 8)]
)
def test_workers_and_threads_fill_the_cores(monkeypatch, core_count, worker_count, thread_count):
    monkeypatch.setattr(joblib, "cpu_count", lambda: core_count)
    assert count_workers() == worker_count
    assert count_threads_per_worker() == thread_count


def test_results_keep_the_input_order_when_a_later_item_finishes_first(two_cores):
    second_item_finished = threading.Event()

    def compute_square(number):
        if number == 0:
            assert second_item_finished.wait(timeout=10)
        second_item_finished.set()
        return number**2

    assert list(parallel_map(compute_square, range(20))) == [number**2 for number in range(20)]


def test_input_is_consumed_lazily(two_cores):
    numbers = itertools.count()
    results = parallel_map(str, numbers)
    assert next(results) == "0"
    results.close()
    assert next(numbers) <= 7


def test_error_is_raised_at_its_position():
    results = parallel_map(int, ["1", "x", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="'x'"):
        next(results)
