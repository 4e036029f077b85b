import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cvat import simulate_polygon_round_trip
from wsseg_tf.formats.cvat_objects import assign_object_ids


def assert_objects_partition_classes(object_ids, labels):
    np.testing.assert_array_equal(object_ids > 0, labels > 0)
    for object_id in np.unique(object_ids):
        assert len(np.unique(labels[object_ids == object_id])) == 1


@given(st.integers(0, 9999), st.sampled_from([0.5, 0.7, 0.9, 0.97]))
def test_every_object_has_one_class_and_one_contour(seed, density):
    probabilities = [density, *[(1 - density) / 3] * 3]
    labels = np.uint8(np.random.default_rng(seed).choice([1, 0, 2, 255], (15, 17), p=probabilities))
    object_ids = assign_object_ids(labels)
    assert_objects_partition_classes(object_ids, labels)
    for object_id in range(1, object_ids.max() + 1):
        mask = np.uint8(object_ids == object_id)
        contours, _ = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
        assert len(contours) == 1


def test_region_with_one_hole_becomes_two_objects():
    labels = np.zeros((20, 20), np.uint8)
    labels[:4] = 1
    labels[:, ::4] = 1
    labels[10, :4] = 1
    assert assign_object_ids(labels).max() == 2


def test_smallest_objects_share_an_id_when_the_palette_is_full():
    labels = np.zeros((60, 60), np.uint8)
    labels[:40:2, ::4] = 1
    labels[:40:2, 2::4] = 2
    labels[50:, 50:] = 2
    object_ids = assign_object_ids(labels)
    assert_objects_partition_classes(object_ids, labels)
    assert np.count_nonzero(object_ids == object_ids[-1, -1]) == 100


def test_corrections_and_enclosed_objects_survive_polygon_conversion():
    labels = np.zeros((60, 100), np.uint8)
    labels[5:55, 5:55] = 2
    labels[20:40, 20:40] = 1
    labels[5:55, 70:95] = 2
    correction = np.zeros(labels.shape, bool)
    correction[8:14, 10:90] = True
    exported = simulate_polygon_round_trip(labels, assign_object_ids(labels), [(3, correction)])
    assert (exported[correction] == 3).all()
    assert (exported[22:38, 22:38] == 1).all()
    with_one_object_per_class = simulate_polygon_round_trip(labels, labels, [(3, correction)])
    assert (with_one_object_per_class[correction] == 2).any()
