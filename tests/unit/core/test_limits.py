import os

import pytest

from tests.support.files import write_file
from wsseg_tf.core.errors import StorageError
from wsseg_tf.core.limits import SizeLimit

LIMIT = SizeLimit("a test file", 0.001)


def test_file_at_the_limit_is_read(tmp_path):
    assert LIMIT.max_bytes == 1000
    assert LIMIT.read(write_file(tmp_path / "a", bytes(1000))) == bytes(1000)


def test_file_past_the_limit_is_rejected(tmp_path):
    with pytest.raises(StorageError, match=r"a: larger than 0\.001 MB, the limit for a test file"):
        LIMIT.read(write_file(tmp_path / "a", bytes(1001)))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe_is_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StorageError, match="not a regular file"):
        LIMIT.read(tmp_path / "pipe")
