import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wsseg_tf.ops.graph_cut import minimize_potts

RNGS = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(RNGS, st.integers(1, 6), st.integers(1, 4), st.sampled_from([1e-6, 1, 1e12]))
def test_minimize_potts_matches_brute_force(rng, node_count, label_count, scale):
    edges = np.argwhere(np.triu(rng.random((node_count, node_count)) < 0.6, 1))
    unary = scale * rng.random((node_count, label_count))
    weights = scale * rng.random(len(edges)) / 2

    def compute_energies(labelings):
        """Maps [n, nodes] to [n]."""
        is_cut = labelings[:, edges[:, 0]] != labelings[:, edges[:, 1]]
        return (unary[np.arange(node_count), labelings].sum(axis=1) + is_cut @ weights) / scale

    labels = minimize_potts(unary, edges, weights)
    (energy,) = compute_energies(labels[None])
    all_labelings = np.array(list(itertools.product(range(label_count), repeat=node_count)))
    min_energy = compute_energies(all_labelings).min()
    assert energy <= (min_energy if label_count <= 2 else 2 * min_energy) + 1e-6
    node_subsets = np.array(list(itertools.product([False, True], repeat=node_count)))
    for alpha in range(label_count):
        assert energy <= compute_energies(np.where(node_subsets, alpha, labels)).min() + 1e-6


@settings(max_examples=20)
@given(RNGS, st.integers(2, 4), st.integers(2, 30))
def test_zero_weights_give_argmin_and_large_weights_give_one_label(rng, label_count, node_count):
    unary = rng.random((node_count, label_count))
    chain = np.c_[np.arange(node_count - 1), np.arange(1, node_count)]
    independent = minimize_potts(unary, chain, np.zeros(node_count - 1))
    coupled = minimize_potts(unary, chain, np.full(node_count - 1, 100.0))
    np.testing.assert_array_equal(independent, unary.argmin(axis=1))
    np.testing.assert_array_equal(coupled, np.full(node_count, unary.sum(axis=0).argmin()))
