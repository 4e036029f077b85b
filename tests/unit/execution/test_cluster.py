import sys
import types

import pytest

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.execution.cluster import Cluster
from wsseg_tf.execution.executors import DistributedExecutor, LocalExecutor
from wsseg_tf.execution.workers import Workers

DEVICES = ("/GPU:0", "/GPU:1")


def create_replica_builder(stage_id):
    raise AssertionError("Creating an executor must not build a replica.")


def make_workers(worker_count, devices):
    """Returns `Workers` with a fake strategy, in which each worker has `devices`."""
    strategy = types.SimpleNamespace(
        num_replicas_in_sync=worker_count * len(devices),
        extended=types.SimpleNamespace(worker_devices=devices),
    )
    return Workers(count=worker_count, strategy=strategy)


def test_several_devices_get_replicas_only_with_a_factory():
    cluster = Cluster(make_workers(1, DEVICES))
    expected = LocalExecutor(DEVICES, create_replica_builder)
    assert cluster.create_executor(create_replica_builder) == expected
    assert cluster.create_executor() == LocalExecutor()


@pytest.mark.parametrize(
    ("devices", "expected"),
    [(DEVICES[:1], LocalExecutor()), (DEVICES, LocalExecutor(DEVICES, create_replica_builder))],
)
def test_several_workers_get_a_distributed_executor(devices, expected):
    workers = make_workers(2, devices)
    executor = Cluster(workers).create_executor(create_replica_builder)
    assert executor == DistributedExecutor(workers, expected)


def test_beam_options_without_beam_name_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    with pytest.raises(ParameterError, match="Install the extra"):
        Cluster(beam_options=[])
