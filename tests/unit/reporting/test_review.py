import json

import numpy as np

from wsseg_tf.core.records import decode_record, encode_record
from wsseg_tf.reporting.review import MaskStatistics, RankedMask, Review, SuspectedTagError

CLASSES = ("background", "cat", "dog")


def make_statistics(name, tags, presence, predicted_iou=1.0):
    confidence = np.ones(len(tags))
    return MaskStatistics(name, tags, confidence, np.float32(presence), np.float32(predicted_iou))


def test_masks_of_tagged_images_are_ranked_by_ascending_predicted_iou():
    statistics = [
        make_statistics("good", [1], [1, 0], 0.9),
        make_statistics("untagged", [], [0, 0]),
        make_statistics("bad", [2], [0, 1], 0.123456),
    ]
    expected = [RankedMask("bad", 0.1235), RankedMask("good", 0.9)]
    assert Review.from_statistics(statistics, CLASSES) == Review(expected, [])


def test_tag_errors_above_one_half_are_ranked_by_descending_probability():
    statistics = [
        make_statistics("swapped", [1], [0.3, 0.6]),
        make_statistics("at threshold", [1], [0.5, 0.5]),
        make_statistics("untagged", [], [0.1, 0.95]),
    ]
    assert Review.from_statistics(statistics, CLASSES).tags == [
        SuspectedTagError("untagged", "dog", is_missing=True, error_probability=0.95),
        SuspectedTagError("swapped", "cat", is_missing=False, error_probability=0.7),
        SuspectedTagError("swapped", "dog", is_missing=True, error_probability=0.6),
    ]


def test_write_uses_the_documented_keys(tmp_path):
    review = Review.from_statistics([make_statistics("a.png", [1], [1, 0.75], 0.5)], CLASSES)
    review.write(tmp_path / "review.json")
    assert json.loads((tmp_path / "review.json").read_text()) == {
        "format": 1,
        "masks": [{"photo": "a.png", "quality": 0.5}],
        "tags": [{"photo": "a.png", "tag": "dog", "is_missing": True, "doubt": 0.75}],
    }


def test_statistics_can_be_stored_as_a_record():
    statistics = make_statistics("a.png", [1, 2], [0.25, 1], 0.5)
    np.testing.assert_equal(decode_record(MaskStatistics, encode_record(statistics)), statistics)
