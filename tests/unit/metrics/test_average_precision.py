import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.metrics.average_precision import BoxScores, score_boxes

LEFT = (0, 0, 10, 10)
MIDDLE = (20, 0, 30, 10)
RIGHT = (40, 0, 50, 10)
DISJOINT = (60, 0, 70, 10)
RNGS = st.integers(0, 2**16).map(np.random.default_rng)


def test_average_precision_matches_a_manual_calculation():
    ground_truth = {
        "a": [Box("cat", LEFT), Box("cat", MIDDLE), Box("cat", RIGHT, difficult=True)],
        "b": [
            Box("cat", LEFT),
            Box("cat", RIGHT),
            Box("dog", LEFT),
            Box("owl", LEFT, difficult=True),
        ],
    }
    # By score: a true positive, its duplicate, a difficult box, a false positive, and two true
    # positives, one at an IoU of exactly 0.5. Their precisions are 1, 2/4 and 3/5, and
    # interpolation raises the second to 3/5.
    predictions = {
        "a": [
            Box("Cat", xyxy, score)
            for xyxy, score in ((LEFT, 0.9), (LEFT, 0.8), (RIGHT, 0.7), (MIDDLE, 0.5))
        ],
        "b": [Box("cat", DISJOINT, 0.6), Box("cat", (0, 0, 5, 10), 0.4)],
    }
    scores = score_boxes(ground_truth, predictions)
    assert scores.ap == pytest.approx({"cat": 100 * (1 + 0.6 + 0.6) / 4, "dog": 0})
    assert scores.map == pytest.approx(27.5)


@given(RNGS, st.integers(0, 3))
def test_average_precision_matches_scikit_learns_curve(rng, false_negative_count):
    true_positives = np.r_[True, rng.random(9) < 0.5]
    scores = rng.random(10)
    boxes = [(2.0 * index, 0, 2.0 * index + 1, 1) for index in range(10 + false_negative_count)]
    target_indices = np.flatnonzero(np.r_[true_positives, [True] * false_negative_count])
    targets = [Box("cat", boxes[index]) for index in target_indices]
    predictions = [Box("cat", boxes[index], score) for index, score in enumerate(scores)]
    precision, recall, _ = precision_recall_curve(true_positives, scores)
    area = -np.diff(recall) @ np.maximum.accumulate(precision)[:-1]
    expected = 100 * area * true_positives.sum() / len(targets)
    assert score_boxes({"a": targets}, {"a": predictions}).map == pytest.approx(expected)


def test_images_without_ground_truth_are_ignored():
    predictions = {"a": [Box("cat", LEFT, 0.5)], "other": [Box("cat", LEFT, 0.9)]}
    assert score_boxes({"a": [Box("cat", LEFT)]}, predictions) == BoxScores(100, {"cat": 100}, 1)


def test_boxes_without_area_do_not_match():
    boxes = {"a": [Box("cat", (1, 1, 1, 1))]}
    assert score_boxes(boxes, boxes).map == 0


def test_image_missing_from_the_predictions_is_an_error():
    with pytest.raises(DatasetError, match=r"no predicted boxes:\n  a\.png"):
        score_boxes({"a.png": [Box("cat", LEFT)]}, {})


def test_only_difficult_boxes_is_an_error():
    with pytest.raises(DatasetError, match="no ground-truth boxes"):
        score_boxes({"a": [Box("cat", LEFT, difficult=True)]}, {"a": []})
