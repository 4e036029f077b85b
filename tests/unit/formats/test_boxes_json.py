import json

import pytest

from tests.support.files import write_file
from wsseg_tf.core.errors import ArtifactError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.formats.boxes_json import read_boxes, write_boxes


def test_boxes_round_trip_in_the_documented_layout(tmp_path):
    boxes = {"b.jpg": [], "a.jpg": [Box("cat", (0, 1, 2, 3), 0.5)]}
    path = tmp_path / "boxes.json"
    write_boxes(path, boxes)
    assert read_boxes(path) == boxes
    assert json.loads(path.read_text()) == {
        "format": 1,
        "photos": {"a.jpg": [{"class": "cat", "score": 0.5, "box": [0, 1, 2, 3]}], "b.jpg": []},
    }


def test_read_boxes_rejects_a_missing_file(tmp_path):
    with pytest.raises(ArtifactError, match=r"is missing.*`boxes=True`"):
        read_boxes(tmp_path / "boxes.json")


def test_read_boxes_rejects_an_incomplete_box(tmp_path):
    content = {"format": 1, "photos": {"a.jpg": [{"class": "cat", "score": 1, "box": [0, 1]}]}}
    with pytest.raises(ArtifactError, match="is corrupt"):
        read_boxes(write_file(tmp_path / "boxes.json", json.dumps(content)))
