"""One-dimensional k-means on a score map."""

import functools
import itertools

import numpy as np

_BIN_COUNT = 128


def cluster_scores(scores: np.ndarray, cluster_count: int) -> np.ndarray:
    """Clusters scores by exhaustive search over the thresholds of a histogram.

    In one dimension clusters are intervals, so this needs no random initialization and cannot stop
    at a local optimum.

    Args:
        scores: An array of any shape.
        cluster_count: k. With fewer distinct scores, the middle clusters stay empty.

    Returns:
        uint8 of the same shape, from 0 for the lowest cluster to `cluster_count - 1`. A constant
        map is in the highest cluster, unless it is zero.
    """
    min_score = float(scores.min())
    max_score = float(scores.max())
    if min_score == max_score:
        return np.full(scores.shape, cluster_count - 1 if max_score > 0 else 0, np.uint8)
    normalized = (scores.astype(np.float64) - min_score) / (max_score - min_score)
    bins = np.minimum((normalized * _BIN_COUNT).astype(np.intp), _BIN_COUNT - 1)
    cumulative_counts = np.cumsum(np.bincount(bins.ravel() + 1, minlength=_BIN_COUNT + 1))
    cumulative_sums = np.cumsum(np.bincount(bins.ravel() + 1, normalized.ravel(), _BIN_COUNT + 1))

    # Minimizing the variance within clusters maximizes the sum of (sum² / count).
    edges = _enumerate_edges(cluster_count)
    sums = np.diff(cumulative_sums[edges], axis=0)
    counts = np.diff(cumulative_counts[edges], axis=0)
    objective = (sums**2 / np.maximum(counts, 1)).sum(axis=0)
    thresholds = edges[1:-1, objective.argmax()]
    bin_clusters = np.searchsorted(thresholds, np.arange(_BIN_COUNT), "right").astype(np.uint8)
    clusters: np.ndarray = bin_clusters[bins]
    return clusters


@functools.cache
def _enumerate_edges(cluster_count: int) -> np.ndarray:
    """Returns every partition of the bins into intervals: [cluster_count + 1, partitions]."""
    combinations = itertools.combinations(range(1, _BIN_COUNT), cluster_count - 1)
    return np.array([(0, *thresholds, _BIN_COUNT) for thresholds in combinations]).T.copy()
