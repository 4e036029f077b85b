import numpy as np
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

from tests.support.proposals import expand_masks, make_random_proposals, make_strip_proposals
from wsseg_tf.config.base import SelectionSettings
from wsseg_tf.methods.feedback.selection import (
    SampleType,
    build_targets,
    label_proposals,
    sample_proposals,
)

POSITIVE = SampleType.POSITIVE
HARD_NEGATIVE = SampleType.HARD_NEGATIVE
NEGATIVE = SampleType.NEGATIVE
OMITTED = SampleType.OMITTED

STRIP_PROPOSALS = make_strip_proposals()
SETTINGS = SelectionSettings(
    gamma1=0.6, gamma2=0.2, eta1=0.5, eta2=0.3, batch=4, positive_share=0.25
)
RNGS = st.integers(0, 2**16).map(np.random.default_rng)


def test_algorithm_1_matches_a_manual_calculation():
    # The confident region is the first three pixels. The IoUs are 1, 2/3, 1/4, 0 and 0.
    maps = np.float32([[[0.9, 0.8, 0.9, 0.1, 0.2, 0.1]]])
    scores = np.array([[0.9, 0.4, 0.9, 0.8, 0.1]])
    sample_types = label_proposals(STRIP_PROPOSALS, scores, maps, SETTINGS)
    assert sample_types.tolist() == [[POSITIVE, OMITTED, OMITTED, HARD_NEGATIVE, NEGATIVE]]


def test_algorithm_1_computes_iou_per_connected_component():
    # The components are pixels 0 to 1 and 4 to 5. Their union would give no IoU above 1/2.
    maps = np.float32([[[1, 1, 0, 0, 1, 1]]])
    sample_types = label_proposals(STRIP_PROPOSALS, np.ones((1, 5)), maps, SETTINGS)
    assert sample_types.tolist() == [[POSITIVE, POSITIVE, HARD_NEGATIVE, POSITIVE, OMITTED]]


@given(RNGS)
def test_algorithm_1_matches_a_calculation_on_dense_masks(rng):
    proposals = make_random_proposals(rng)
    masks = expand_masks(proposals)
    scores = rng.random(9)
    is_confident = masks[0] ^ (rng.random((6, 8)) < 0.1)
    components, component_count = scipy.ndimage.label(is_confident, np.ones((3, 3)))
    regions = [components == index + 1 for index in range(component_count)]
    settings = SETTINGS.model_copy(update={"gamma1": 0.4})
    (sample_types,) = label_proposals(proposals, scores[None], np.float32([is_confident]), settings)
    for mask, score, sample_type in zip(masks, scores, sample_types, strict=True):
        iou = max(((mask & region).sum() / (mask | region).sum() for region in regions), default=0)
        assert (sample_type == POSITIVE) == (iou > 0.4 and score > 0.5)
        assert (sample_type == HARD_NEGATIVE) == (iou <= 0.2 and score > 0.5)
        assert (sample_type == NEGATIVE) == (iou <= 0.2 and score <= 0.3)


def test_sampling_limits_positives_and_prefers_hard_negatives():
    sample_types = np.repeat(list(SampleType), [5, 5, 2, 5])[None]
    indices = sample_proposals(sample_types, SETTINGS, np.random.default_rng(0))
    assert np.bincount(sample_types[0, indices]).tolist() == [0, 1, 2, 1]


@given(RNGS, st.integers(1, 30))
def test_sampling_takes_types_by_priority_without_replacement(rng, proposal_count):
    sample_types = rng.integers(len(SampleType), size=(1, proposal_count))
    indices = sample_proposals(sample_types, SETTINGS.model_copy(update={"batch": 8}), rng)
    counts = np.bincount(sample_types[0], minlength=len(SampleType))
    candidates = [POSITIVE] * min(counts[POSITIVE], 2)
    candidates += [HARD_NEGATIVE] * counts[HARD_NEGATIVE] + [NEGATIVE] * counts[NEGATIVE]
    assert sample_types[0, indices].tolist() == candidates[:8]
    assert len(set(indices)) == len(indices)


def test_absent_class_is_a_negative_target():
    sample_types = np.array([[POSITIVE, OMITTED, HARD_NEGATIVE]])
    assert build_targets(sample_types, [2], 3).tolist() == [[0, 1, 0], [0, -1, 0], [0, 0, 0]]
