import numpy as np
import pytest

from tests.support.images import draw_squares, make_noise_image
from tests.support.proposals import expand_masks
from wsseg_tf.ops.selective_search import merge_similar_regions, run_selective_search


def test_merge_order_on_worked_example():
    # Segments 0 and 3 are similar, but not adjacent. The three adjacent pairs score
    # 0.2 + 2 - 1/2, 0.9 + 2 - 1/2 and 0.3 + 2 - 1/2. Merging 1 and 2 gives (0.25, 0.75).
    histograms = np.float32([[1, 0], [0.2, 0.8], [0.3, 0.7], [0.99, 0.01]])
    merged = merge_similar_regions(np.array([[0, 1, 2, 3]]), histograms)[4:]
    assert merged.astype(int).tolist() == [[0, 1, 1, 0], [0, 1, 1, 1], [1, 1, 1, 1]]


def test_proposals_are_distinct_and_recall_each_square():
    image, labels = draw_squares(0, ["red", "blue"])
    masks = expand_masks(run_selective_search(image, 60, partition_count=4))
    assert len({mask.tobytes() for mask in masks}) == len(masks) == 60
    for label in (1, 2):
        square = labels == label
        assert max((mask & square).sum() / (mask | square).sum() for mask in masks) > 0.9


@pytest.mark.parametrize(("max_border_fraction", "expected"), [(1, True), (0.25, False)])
def test_max_border_fraction_excludes_border_regions(max_border_fraction, expected):
    image, _ = draw_squares(0, ["red"])
    masks = expand_masks(run_selective_search(image, 100, 1, max_border_fraction))
    assert (masks[:, [0, -1]].mean(axis=(1, 2)) > 0.5).any() == expected


@pytest.mark.parametrize("size", [(1, 1), (1, 200), (200, 2)])
def test_selective_search_accepts_any_size(size):
    masks = expand_masks(run_selective_search(make_noise_image(0, *size), 50, partition_count=2))
    assert masks.shape[1:] == size
    assert masks.all(axis=(1, 2)).any()
