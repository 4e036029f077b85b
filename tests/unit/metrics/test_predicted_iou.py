import numpy as np
import pytest

from wsseg_tf.metrics.predicted_iou import compute_predicted_iou

LABELS = np.uint8([[1, 1, 1, 0, 0, 0]] * 2)
PROBABILITIES = np.float32([[[0.2, 0.4, 0.4]], [[0.8, 0.6, 0.1]], [[0, 0, 0.5]]])


def test_predicted_iou_matches_a_manual_calculation():
    # Tag 1 covers 1, 1/2 and 0 of the cells: an intersection of 1.1 and a union of 1.5 + 1.5 - 1.1.
    # Tag 2 covers none.
    assert compute_predicted_iou(LABELS, PROBABILITIES, [1]) == pytest.approx(1.1 / 1.9)
    assert compute_predicted_iou(LABELS, PROBABILITIES, [1, 2]) == pytest.approx(1.1 / 1.9 / 2)


def test_image_without_tags_scores_one():
    assert compute_predicted_iou(LABELS, PROBABILITIES, []) == 1


def test_empty_union_scores_zero():
    assert compute_predicted_iou(LABELS, np.zeros_like(PROBABILITIES), [2]) == 0
