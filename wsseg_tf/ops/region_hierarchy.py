"""Proposals from a hierarchy of regions over patch tokens, in graph ops so that it exports."""

import tensorflow as tf

from wsseg_tf.ops.ward_clustering import compute_ward_merges


def build_region_hierarchy(patch_tokens: tf.Tensor, leaf_count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Merges adjacent patches by Ward's criterion, until one region covers the image.

    The proposals are the leaves, which are the regions when `leaf_count` remain, and then the
    result of each later merge.

    Args:
        patch_tokens: float32 [rows, columns, feature_dim].
        leaf_count: The number of leaves, or of patches if there are fewer.

    Returns:
        The fields of `Proposals`: `superpixels`, int32 [rows, columns], and `members`,
        bool [2 * leaves - 1, leaves].
    """
    grid_size = tf.shape(patch_tokens)[:2]
    patch_count = tf.reduce_prod(grid_size)
    tokens = tf.reshape(patch_tokens, [patch_count, patch_tokens.shape[-1]])
    absorbed, kept = compute_ward_merges(
        tf.math.l2_normalize(tokens, axis=1), _build_grid_edges(grid_size)
    )
    # Nodes are renumbered in the order of their absorption: the leaves last, and the root, which is
    # patch 0, last of all.
    node_indices = tf.math.invert_permutation(tf.concat([absorbed, [0]], axis=0))
    parents = tf.gather(node_indices, tf.concat([kept, [0]], axis=0))
    first_leaf = tf.maximum(patch_count - leaf_count, 0)
    node_leaves = _find_roots(parents, first_leaf[None])[0]
    superpixels = tf.reshape(tf.gather(node_leaves, node_indices) - first_leaf, grid_size)

    leaf_parents = parents[first_leaf:] - first_leaf
    merge_counts = tf.range(tf.size(leaf_parents) - 1) + 1
    merged_members = _find_roots(leaf_parents, merge_counts) == leaf_parents[:-1, None]
    leaf_members = tf.eye(tf.size(leaf_parents), dtype=tf.bool)
    return superpixels, tf.concat([leaf_members, merged_members], axis=0)


def _build_grid_edges(grid_size: tf.Tensor) -> tf.Tensor:
    """Returns the edges of a 4-connected grid, int32 [2, edges], with the lower index first."""
    indices = tf.reshape(tf.range(tf.reduce_prod(grid_size)), grid_size)
    vertical_edges = tf.reshape(tf.stack([indices[:-1], indices[1:]]), [2, -1])
    horizontal_edges = tf.reshape(tf.stack([indices[:, :-1], indices[:, 1:]]), [2, -1])
    return tf.concat([vertical_edges, horizontal_edges], axis=1)


def _find_roots(parents: tf.Tensor, merge_counts: tf.Tensor) -> tf.Tensor:
    """Finds each node's root by pointer jumping, after each given number of merges.

    Args:
        parents: int32 [nodes]. Merge i joins node i to `parents[i]`.
        merge_counts: int32 [n].

    Returns:
        int32 [n, nodes].
    """
    nodes = tf.range(tf.size(parents))
    roots, _ = tf.while_loop(
        lambda _, depth: depth < tf.size(parents),
        lambda ancestors, depth: (tf.gather(ancestors, ancestors, batch_dims=1), 2 * depth),
        (tf.where(nodes < merge_counts[:, None], parents, nodes), 1),
        shape_invariants=(tf.TensorShape([None, None]), tf.TensorShape([])),
    )
    return roots
