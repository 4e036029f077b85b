import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score

from tests.support.proposals import expand_masks
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.region_hierarchy import build_region_hierarchy
from wsseg_tf.ops.tracing import trace

FEATURE_DIM = 24

traced_hierarchy = trace(
    build_region_hierarchy, [tf.TensorSpec([None, None, FEATURE_DIM]), tf.TensorSpec([], tf.int32)]
)


def build_proposals(patch_tokens, leaf_count):
    superpixels, members = traced_hierarchy(np.float32(patch_tokens), leaf_count)
    return Proposals(superpixels.numpy(), members.numpy())


@given(st.integers(1, 7), st.integers(1, 7), st.integers(1, 12), st.integers(0, 99), st.booleans())
def test_hierarchy_is_tree_of_connected_regions(rows, columns, leaf_count, seed, is_constant):
    patch_tokens = np.random.default_rng(seed).normal(size=(rows, columns, FEATURE_DIM))
    if is_constant:
        patch_tokens[:] = 0
    masks = expand_masks(build_proposals(patch_tokens, leaf_count))
    leaf_count = min(leaf_count, rows * columns)
    assert len(masks) == 2 * leaf_count - 1
    assert (masks[:leaf_count].sum(0) == 1).all()
    assert masks[-1].all()
    for mask in masks:
        assert cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[0] == 2
        assert all((mask & other).sum() in (0, mask.sum(), other.sum()) for other in masks)


@pytest.mark.parametrize("seed", range(5))
def test_leaves_match_scikit_learn_ward_clustering(seed):
    rng = np.random.default_rng(seed)
    blocks = rng.normal(size=(2, 3, FEATURE_DIM)).repeat([5, 7], axis=0).repeat([3, 8, 5], axis=1)
    patch_tokens = blocks + rng.normal(0, 0.5, blocks.shape)
    normalized = patch_tokens / np.linalg.norm(patch_tokens, axis=-1, keepdims=True)
    for leaf_count in (3, 6):
        ward = AgglomerativeClustering(leaf_count, connectivity=grid_to_graph(12, 16))
        expected = ward.fit_predict(normalized.reshape(-1, FEATURE_DIM))
        actual = build_proposals(patch_tokens, leaf_count).superpixels.ravel()
        assert adjusted_rand_score(expected, actual) == 1
