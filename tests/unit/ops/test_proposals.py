import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.proposals import expand_masks
from wsseg_tf.core.records import decode_record, encode_record
from wsseg_tf.ops.proposals import Proposals


def compute_iou(first, second):
    return (first & second).sum() / max((first | second).sum(), 1)


@given(st.integers(0, 999))
def test_sums_scores_and_iou_match_dense_masks(seed):
    rng = np.random.default_rng(seed)
    proposals = Proposals(rng.integers(6, size=(5, 7)), rng.random((4, 6)) < 0.5)
    masks = expand_masks(proposals)
    maps = rng.random((2, 5, 7))
    scores = rng.random((2, 4))
    regions = rng.integers(3, size=(5, 7))

    np.testing.assert_allclose(proposals.sum_maps(maps), np.einsum("nhw,phw->np", maps, masks))
    np.testing.assert_array_equal(proposals.compute_areas(), masks.sum(axis=(1, 2)))
    expected_maps = np.einsum("np,phw->nhw", scores, masks)
    np.testing.assert_allclose(proposals.accumulate_scores(scores), expected_maps)
    expected_iou = [
        max(compute_iou(mask, regions == 1), compute_iou(mask, regions == 2)) for mask in masks
    ]
    np.testing.assert_allclose(proposals.compute_max_iou(regions), expected_iou)


@given(st.integers(0, 1000))
def test_compact_and_boxes_match_dense_masks(seed):
    rng = np.random.default_rng(seed)
    proposals = Proposals(rng.integers(12, size=(4, 5)), rng.random((4, 12)) < 0.2)
    masks = [mask for mask in expand_masks(proposals) if mask.any()]
    pixel_memberships = expand_masks(proposals).reshape(4, -1).T

    compacted = proposals.compact()
    assert expand_masks(compacted).tolist() == [mask.tolist() for mask in masks]
    assert compacted.members.shape[1] == len(set(map(bytes, pixel_memberships)))
    for mask, box in zip(masks, compacted.compute_boxes(), strict=True):
        x, y, width, height = cv2.boundingRect(np.uint8(mask))
        np.testing.assert_allclose(box * (4, 5, 4, 5), (y, x, y + height, x + width), atol=1e-5)


def test_proposals_round_trip_as_record():
    proposals = Proposals(np.int32([[0, 1, 1]]), np.array([[True, False], [True, True]]))
    decoded = decode_record(Proposals, encode_record(proposals))
    for actual, expected in zip(decoded, proposals, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
