import functools

import pytest

from tests.support.archives import call_data_prep, serve_archives


@pytest.fixture
def server(monkeypatch):
    with serve_archives(monkeypatch) as server:
        yield server


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_data_prep(server, output_directory, capsys):
    """`call_data_prep` on `output_directory`, with all downloads from `server`."""
    return functools.partial(call_data_prep, capsys, output_directory)
