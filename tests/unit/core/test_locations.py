from pathlib import Path

import pytest

from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.locations import format_location, is_url, parse_location


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gs://bucket/a/", "gs://bucket/a/shard"),
        ("hdfs://host:9000", "hdfs://host:9000/shard"),
        ("file:///a%20b", "/a b/shard"),
        ("a/b:/c", "a/b:/c/shard"),
    ],
)
def test_location_keeps_its_spelling_when_joined(text, expected):
    assert format_location(parse_location(text) / "shard") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("gs://bucket", True), ("file:///a", False), ("c:/data", False), ("/a", False), ("a", False)],
)
def test_is_url(text, expected):
    assert is_url(parse_location(text)) is expected


def test_parse_location_expands_the_home_directory():
    assert parse_location("~/a") == Path.home() / "a"


def test_parse_location_is_idempotent():
    location = parse_location("gs://bucket/a")
    assert parse_location(location) == location


def test_url_without_a_host_is_rejected():
    with pytest.raises(ParameterError, match="needs a bucket or host"):
        parse_location("hdfs:///a")
