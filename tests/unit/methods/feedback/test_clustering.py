import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wsseg_tf.methods.feedback.clustering import cluster_scores


def compute_inertia(scores, labelings):
    """Returns the within-cluster sum of squares of each of `labelings` [labelings, scores]."""
    is_member = labelings[:, None] == np.unique(labelings)[:, None]
    means = is_member @ scores / np.maximum(is_member.sum(axis=-1), 1)
    return (is_member * (scores - means[..., None]) ** 2).sum(axis=(1, 2))


@given(st.lists(st.integers(0, 100), min_size=2, max_size=7), st.integers(2, 3))
def test_clustering_matches_brute_force(values, cluster_count):
    scores = np.array(values, float)
    labels = cluster_scores(scores, cluster_count)
    all_labelings = np.array(list(itertools.product(range(cluster_count), repeat=len(scores))))
    (inertia,) = compute_inertia(scores, labels[None])
    assert inertia == pytest.approx(compute_inertia(scores, all_labelings).min())
    assert (np.diff(labels[scores.argsort()].astype(int)) >= 0).all()
