import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wsseg_tf.config.base import CrfSettings
from wsseg_tf.ops.dense_crf import apply_dense_crf

SETTINGS = CrfSettings(
    engine="tensorflow",
    least_peak=0.2,
    passes=5,
    long_side=64,
    colour_weight=4,
    colour_reach=0.3,
    colour_sigma=8,
    smooth_weight=2,
    smooth_reach=0.04,
)
TWO_ITERATIONS = SETTINGS.model_copy(update={"passes": 2})
RNGS = st.integers(0, 2**16).map(np.random.default_rng)


def build_normalized_kernel(points):
    weights = np.exp(-0.5 * ((points[:, None] - points) ** 2).sum(-1))
    return weights / np.sqrt(np.outer(weights.sum(0), weights.sum(0)))


def run_exact_mean_field(probabilities, image, crf_settings):
    """Uses both kernels as dense matrices over all pairs of pixels."""
    label_count, height, width = probabilities.shape
    positions = np.indices((height, width)).reshape(2, -1).T / max(height, width)
    colors = image.reshape(-1, 3) / crf_settings.colour_sigma
    appearance = build_normalized_kernel(np.hstack([positions / crf_settings.colour_reach, colors]))
    smoothness = build_normalized_kernel(positions / crf_settings.smooth_reach)
    pairwise = crf_settings.colour_weight * appearance + crf_settings.smooth_weight * smoothness
    prior = probabilities.reshape(label_count, -1) + 1e-4
    marginals = prior / prior.sum(0)
    for _ in range(crf_settings.passes):
        marginals = prior * np.exp(marginals @ pairwise)
        marginals /= marginals.sum(0)
    return marginals.reshape(probabilities.shape)


def make_scene(seed):
    """Returns noisy probabilities, an image of three noisy colors, and the ground truth."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((24, 32))
    labels = np.where(np.hypot(rows - 12, columns - 12) < 8, 1, np.where(columns > 22, 2, 0))
    image = rng.uniform(30, 220, (3, 3))[labels] + rng.normal(0, 4, (24, 32, 3))
    scores = np.exp(np.eye(3)[:, labels] + rng.normal(0, 1.2, (3, 24, 32)))
    return np.float32(scores / scores.sum(0)), np.float32(image), labels


def make_random_inputs(rng, label_count, height, width):
    probabilities = rng.dirichlet(np.ones(label_count), (height, width)).transpose(2, 0, 1)
    return np.float32(probabilities), np.float32(rng.uniform(100, 130, (height, width, 3)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("overrides", "tolerance"),
    [({"colour_weight": 0}, 1e-4), ({"smooth_weight": 0}, 0.08), ({}, 0.03)],
)
def test_marginals_match_exact_mean_field(seed, overrides, tolerance):
    """The error is relative to the change that inference makes. Only color is approximated."""
    probabilities, image, _ = make_scene(seed)
    crf_settings = SETTINGS.model_copy(update=overrides)
    expected = run_exact_mean_field(probabilities, image, crf_settings)
    error = np.abs(apply_dense_crf(probabilities, image, crf_settings) - expected).mean()
    assert error < tolerance * np.abs(expected - probabilities).mean()


def test_labels_align_with_color_edges():
    probabilities, image, ground_truth = make_scene(0)
    marginals = apply_dense_crf(probabilities, image, SETTINGS)
    assert (probabilities.argmax(0) == ground_truth).mean() < 0.7
    assert (np.argmax(marginals, 0) == ground_truth).mean() > 0.98


@settings(max_examples=8)
@given(RNGS, st.integers(2, 5), st.integers(1, 9), st.integers(1, 9))
def test_marginals_are_normalized_and_permutation_equivariant(rng, label_count, height, width):
    probabilities, image = make_random_inputs(rng, label_count, height, width)
    order = rng.permutation(label_count)
    marginals = apply_dense_crf(probabilities, image, TWO_ITERATIONS).numpy()
    np.testing.assert_allclose(marginals.sum(axis=0), 1, atol=1e-5)
    permuted = apply_dense_crf(probabilities[order], image, TWO_ITERATIONS)
    np.testing.assert_allclose(permuted, marginals[order], atol=1e-4)


@settings(max_examples=8)
@given(RNGS, st.integers(2, 5))
def test_dominant_label_gains_probability(rng, label_count):
    probabilities, image = make_random_inputs(rng, label_count, 6, 7)
    probabilities = np.sort(probabilities, axis=0)
    marginals = apply_dense_crf(probabilities, image, TWO_ITERATIONS).numpy()
    assert (marginals[-1] > probabilities[-1] - 1e-3).all()
    assert marginals[-1].mean() > probabilities[-1].mean()
