"""Agglomerative clustering by Ward's criterion, constrained to a graph, in graph ops."""

from typing import NamedTuple

import tensorflow as tf


class _ClusteringState(NamedTuple):
    """The remaining clusters, and the merges so far. A cluster's id is its first point's index."""

    ids: tf.Tensor  # [clusters]
    means: tf.Tensor  # [clusters, feature_dim]
    sizes: tf.Tensor  # [clusters]
    heights: tf.Tensor  # [clusters], in the dendrogram.
    edges: tf.Tensor  # [2, edges] of cluster indices, the lower first.
    merges: tf.Tensor  # [2, merges] of ids: the kept cluster, then the absorbed one.
    merge_heights: tf.Tensor  # [merges]


def compute_ward_merges(points: tf.Tensor, edges: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Merges adjacent clusters until no edge remains.

    Args:
        points: float32 [points, feature_dim].
        edges: int32 [2, edges], the indices of adjacent points, the lower first.

    Returns:
        The absorbed and the kept cluster of each merge, both int32 [merges], in order of increasing
        dendrogram height. A cluster is identified by the lowest index among its points.
    """
    sizes = tf.ones_like(points[:, 0])
    initial_state = _ClusteringState(
        ids=tf.range(tf.size(sizes)),
        means=points,
        sizes=sizes,
        heights=tf.zeros_like(sizes),
        edges=edges,
        merges=edges[:, :0],
        merge_heights=sizes[:0],
    )
    shapes = [tf.TensorShape([None] * len(field.shape)) for field in initial_state]
    (final_state,) = tf.while_loop(
        lambda state: tf.size(state.edges) > 0,
        lambda state: (_merge_mutual_neighbors(state),),
        (initial_state,),
        shape_invariants=(_ClusteringState(*shapes),),
    )
    order = tf.argsort(final_state.merge_heights, stable=True)
    merges = tf.gather(final_state.merges, order, axis=1)
    return merges[1], merges[0]


def _merge_mutual_neighbors(state: _ClusteringState) -> _ClusteringState:
    """Merges all pairs of mutual nearest neighbors at once."""
    pairs, costs = _find_mutual_neighbors(state)
    kept, absorbed = tf.unstack(pairs, 2)
    # A merge is never lower in the dendrogram than the merges that formed its two clusters.
    merge_heights = tf.maximum(costs, tf.reduce_max(tf.gather(state.heights, pairs), 0))
    heights = tf.tensor_scatter_nd_update(state.heights, kept[:, None], merge_heights)

    targets = tf.tensor_scatter_nd_update(tf.range(tf.size(state.ids)), absorbed[:, None], kept)
    remaining, new_indices = tf.unique(targets)
    cluster_count = tf.size(remaining)
    sizes = tf.math.unsorted_segment_sum(state.sizes, new_indices, cluster_count)
    weighted_means = (state.sizes / tf.gather(sizes, new_indices))[:, None] * state.means
    return _ClusteringState(
        ids=tf.gather(state.ids, remaining),
        means=tf.math.unsorted_segment_sum(weighted_means, new_indices, cluster_count),
        sizes=sizes,
        heights=tf.gather(heights, remaining),
        edges=_deduplicate_edges(tf.gather(new_indices, state.edges), cluster_count),
        merges=tf.concat([state.merges, tf.gather(state.ids, pairs)], axis=1),
        merge_heights=tf.concat([state.merge_heights, merge_heights], axis=0),
    )


def _find_mutual_neighbors(state: _ClusteringState) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the edges that have the lowest cost at both ends, [2, pairs], and their costs."""
    first, second = tf.unstack(state.edges, 2)
    squared_differences = tf.math.squared_difference(
        tf.gather(state.means, first), tf.gather(state.means, second)
    )
    inverse_sizes = tf.gather(1 / state.sizes, state.edges)
    costs = tf.reduce_sum(squared_differences, 1) / tf.reduce_sum(inverse_sizes, 0)
    # Ranks break ties, so that each cluster has one nearest neighbor.
    ranks = tf.math.invert_permutation(tf.argsort(costs, stable=True))
    min_ranks = tf.math.unsorted_segment_min(
        tf.stack([ranks, ranks]), state.edges, tf.size(state.ids)
    )
    indices = tf.where(tf.reduce_min(tf.gather(min_ranks, state.edges), 0) == ranks)[:, 0]
    return tf.gather(state.edges, indices, axis=1), tf.gather(costs, indices)


def _deduplicate_edges(edges: tf.Tensor, cluster_count: tf.Tensor) -> tf.Tensor:
    """Returns `edges` [2, edges] without self-loops and duplicates, the lower index first."""
    edges = tf.cast(edges, tf.int64)
    base = tf.cast(cluster_count, tf.int64)
    low = tf.reduce_min(edges, 0)
    high = tf.reduce_max(edges, 0)
    keys = tf.unique(tf.gather(low * base + high, tf.where(low != high)[:, 0])).y
    return tf.cast(tf.stack([keys // base, keys % base]), tf.int32)
