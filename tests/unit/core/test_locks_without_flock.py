"""Some network file systems answer `flock` with ENOSYS."""

import errno

import pytest

from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.locks import is_locked, lock_exclusive, lock_shared

pytestmark = pytest.mark.filterwarnings("ignore:.*flock")


@pytest.fixture(autouse=True)
def disable_flock(monkeypatch):
    def raise_enosys(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", raise_enosys)


def test_exclusive_lock_excludes_a_second_holder(tmp_path):
    for _ in range(2):
        with lock_exclusive(tmp_path):
            with pytest.raises(StorageError, match="Another"), lock_exclusive(tmp_path):
                pass
            assert is_locked(tmp_path)
    assert not list(tmp_path.iterdir())


def test_shared_locks_coexist(tmp_path):
    with lock_shared(tmp_path), lock_shared(tmp_path):
        assert is_locked(tmp_path)
    assert not is_locked(tmp_path)
