import numpy as np

from wsseg_tf.datasets.boxes import Box
from wsseg_tf.methods.feedback.detection import apply_nms, convert_to_boxes

BOXES = np.float32([[0, 0, 0.5, 0.5], [0, 0.1, 0.5, 0.6], [0, 0.4, 0.5, 0.9]])


def test_nms_is_applied_per_class():
    detections = apply_nms(BOXES, np.float32([[0.9, 0.8, 0.3], [0.5, 0.6, 0.001]]))
    expected = [[0.9, 1, *BOXES[0]], [0.6, 2, *BOXES[1]], [0.3, 1, *BOXES[2]]]
    np.testing.assert_allclose(detections, expected, atol=1e-6)


def test_nms_without_scores_above_the_threshold_is_empty():
    assert apply_nms(BOXES, np.zeros((2, 3))).shape == (0, 6)


def test_detections_are_converted_to_xyxy_pixels():
    detections = np.array([[0.5, 2, 0.1, 0.2, 0.3, 0.4]])
    boxes = convert_to_boxes(detections, ["background", "cat", "dog"], image_size=(10, 100))
    assert boxes == [Box("dog", (20, 1, 40, 3), 0.5)]
