import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.proposals import expand_masks, make_random_proposals, make_strip_proposals
from wsseg_tf.config.base import AggregationSettings
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.methods.feedback.aggregation import Seed, aggregate_scores, find_seeds, merge_trimaps

STRIP_PROPOSALS = make_strip_proposals()
PAPER_SETTINGS = load_recipe("feedback_paper").feedback.aggregation
RNGS = st.integers(0, 2**16).map(np.random.default_rng)


@pytest.mark.parametrize(
    ("segmentation", "weight", "expected"),
    [
        (None, 1, [1.5, 1.5, 0.9, 0, 0, 0]),
        ([1, 0.5, 0.5, 1, 1, 0], 1, [1.5, 0.75, 0.45, 0, 0, 0]),
        ([1, 0.5, 0.5, 1, 1, 0], 0.5, [1, 0.5, 0.4, 0.5, 0.5, 0]),
    ],
)
def test_scores_above_the_threshold_are_summed_and_fused(segmentation, weight, expected):
    scores = np.array([[0.9, 0.6, 0.5, 0.2, 0]])
    maps = None if segmentation is None else np.float32([[segmentation]])
    settings = PAPER_SETTINGS.model_copy(update={"localization_weight": weight})
    fused_maps = aggregate_scores(STRIP_PROPOSALS, scores, maps, settings)
    np.testing.assert_allclose(fused_maps, [[expected]], atol=1e-6)


def test_localization_power_applies_only_with_segmentation_maps():
    scores = np.array([[0.64, 0.8, 0, 0.81, 0]])
    settings = PAPER_SETTINGS.model_copy(update={"localization_power": 0.5})
    sums = aggregate_scores(STRIP_PROPOSALS, scores, None, settings)
    np.testing.assert_allclose(sums, [[[1.44, 1.44, 0.64, 0, 0.81, 0.81]]], atol=1e-6)
    maps = np.float32([[[1, 0.5, 0.5, 1, 0.1, 0]]])
    fused_maps = aggregate_scores(STRIP_PROPOSALS, scores, maps, settings)
    np.testing.assert_allclose(fused_maps, [[[1.2, 0.6, 0.4, 0, 0.09, 0]]], atol=1e-6)


@given(RNGS, st.floats(0, 1))
def test_aggregation_equals_the_sum_over_dense_masks_times_the_segmentation(rng, threshold):
    proposals = make_random_proposals(rng)
    scores = rng.random((2, 9))
    maps = rng.random((2, 6, 8), np.float32)
    settings = AggregationSettings(
        least_score=threshold, localization_weight=1, localization_power=1
    )
    fused_maps = aggregate_scores(proposals, scores, maps, settings)
    sums = np.tensordot(scores * (scores > threshold), expand_masks(proposals), 1)
    np.testing.assert_allclose(fused_maps, sums * maps, rtol=1e-5)


@given(RNGS, st.floats(0, 0.99), st.floats(0, 1))
def test_localization_weight_bounds_the_reduction_of_the_segmentation(rng, weight, power):
    proposals = make_random_proposals(rng)
    scores = rng.random((2, 9))
    maps = rng.random((2, 6, 8), np.float32)
    settings = AggregationSettings(
        least_score=0.8, localization_weight=weight, localization_power=power
    )
    fused_maps = aggregate_scores(proposals, scores, maps, settings)
    assert (fused_maps <= maps + 1e-6).all()
    assert (fused_maps >= (1 - weight) * maps - 1e-6).all()


def test_zero_map_has_only_background_seeds():
    assert not find_seeds(np.zeros((1, 2, 2))).any()


@given(RNGS, st.integers(-20, 20))
def test_seeds_are_monotonic_in_the_score_and_scale_invariant(rng, exponent):
    maps = rng.random((1, 6, 8)) ** 3
    seeds = find_seeds(maps)
    seeds_by_score = seeds.ravel()[maps.ravel().argsort()].tolist()
    assert seeds_by_score == sorted(seeds_by_score)
    assert set(seeds_by_score) == set(Seed)
    np.testing.assert_array_equal(find_seeds(maps * 2.0**exponent), seeds)


def test_merge_trimaps_selects_the_highest_scoring_object_class():
    trimaps = np.array([[[2, 2, 0, 1, 0]], [[2, 0, 2, 0, 0]]])
    maps = np.array([[[0.4, 0.1, 0.9, 0.5, 0]], [[0.6, 0.9, 0.1, 0.1, 0]]])
    assert merge_trimaps(trimaps, maps, [3, 7]).tolist() == [[7, 3, 7, IGNORE_INDEX, 0]]


@given(RNGS, st.lists(st.integers(1, 254), min_size=1, max_size=4, unique=True))
def test_merge_trimaps_matches_a_per_pixel_calculation(rng, tags):
    trimaps = rng.integers(3, size=(len(tags), 1, 20))
    maps = rng.random((len(tags), 1, 20))
    for column, label in enumerate(merge_trimaps(trimaps, maps, tags)[0]):
        seeds = trimaps[:, 0, column]
        object_indices = np.flatnonzero(seeds == Seed.OBJECT)
        if len(object_indices):
            _, expected = max((maps[index, 0, column], tags[index]) for index in object_indices)
        else:
            expected = IGNORE_INDEX if Seed.AMBIGUOUS in seeds else 0
        assert label == expected
