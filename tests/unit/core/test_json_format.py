import json

import pytest

from tests.support.files import write_file
from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.core.json_format import JsonFormat


def add_size(content):
    return {**content, "size": 1}


def scale_size(content):
    return {**content, "size": 10 * content["size"]}


def increment_size(content):
    return {**content, "size": content["size"] + 1}


FORMAT = JsonFormat([add_size, scale_size, increment_size])


def test_version_counts_the_migrations():
    assert JsonFormat().version == 1
    assert FORMAT.version == 4


def test_write_stores_the_current_version(tmp_path):
    FORMAT.write(tmp_path / "a.json", {"size": 7})
    assert (tmp_path / "a.json").read_text() == '{\n "format": 4,\n "size": 7\n}'


@pytest.mark.parametrize(("version", "expected"), [(1, 11), (2, 71), (3, 8), (4, 7)])
def test_read_applies_the_later_migrations_in_order(tmp_path, version, expected):
    text = json.dumps({"format": version, "size": 7})
    path = write_file(tmp_path / "a.json", text)
    with FORMAT.read(path) as content:
        assert content["size"] == expected
    assert path.read_text() == text


def test_later_format_asks_for_an_upgrade(tmp_path):
    path = write_file(tmp_path / "a.json", '{"format": 5}')
    with pytest.raises(ArtifactError, match=r"format 5.*up to 4.*Upgrade"), FORMAT.read(path):
        pass


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"\xff",
        b"[]",
        b"{}",
        b'{"format": null}',
        b'{"format": "x"}',
        b'{"format": 0, "size": 7}',
        b'{"format": -1, "size": 7}',
        b'{"format": "4", "size": 7}',
        b'{"format": 3.5, "size": 7}',
        b'{"format": Infinity, "size": 7}',
        b'{"format": NaN, "size": 7}',
        b'{"format": 2}',
        pytest.param(b"[" * 100_000, id="nested"),
    ],
)
def test_corrupt_file_raises_artifact_error(tmp_path, text):
    path = write_file(tmp_path / "a.json", text)
    with pytest.raises(ArtifactError, match=r"a\.json is corrupt"), FORMAT.read(path):
        pass


def test_missing_field_in_the_block_raises_artifact_error(tmp_path):
    FORMAT.write(tmp_path / "a.json", {})
    with pytest.raises(ArtifactError, match="corrupt"), FORMAT.read(tmp_path / "a.json") as content:
        content["size"]


def test_unrelated_error_in_the_block_propagates(tmp_path):
    FORMAT.write(tmp_path / "a.json", {})
    with pytest.raises(OSError, match="full"), FORMAT.read(tmp_path / "a.json"):
        raise OSError("full")
