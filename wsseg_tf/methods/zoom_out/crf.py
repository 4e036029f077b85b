"""The CRF over superpixels (Shimoda and Yanai, equations 8 and 9)."""

import numpy as np

from wsseg_tf.ops.graph_cut import minimize_potts
from wsseg_tf.ops.superpixels import find_shared_borders

_MIN_PROBABILITY = 1e-6


def solve_superpixel_crf(
    probabilities: np.ndarray,
    is_present: np.ndarray,
    saliency: np.ndarray,
    colors: np.ndarray,
    superpixels: np.ndarray,
    smoothness: float,
) -> np.ndarray:
    """Minimizes equation 8 over the background and the present classes.

    Args:
        probabilities: [superpixels, tags], from the SVMs.
        is_present: bool [tags].
        saliency: [superpixels]. The background's probability is one minus this.
        colors: [superpixels, 3], in LUV.
        superpixels: int32 [height, width], each pixel's superpixel.
        smoothness: The weight of the pairwise terms.

    Returns:
        float32 [labels, superpixels]. A graph cut gives no marginals, so this is the mean of its
        one-hot solution and the normalized unary probabilities.
    """
    unary = np.column_stack([1 - saliency, probabilities[:, is_present]]).astype(np.float64)
    unary = np.maximum(unary, _MIN_PROBABILITY)
    pairs, weights = compute_pairwise_terms(superpixels, colors)
    solution = minimize_potts(-np.log(unary), pairs, smoothness * weights)
    scores = np.eye(unary.shape[1])[solution] + unary / unary.sum(axis=1, keepdims=True)
    marginals = np.zeros((len(is_present) + 1, len(unary)), np.float32)
    marginals[np.append(True, is_present)] = scores.T / 2
    return marginals


def compute_pairwise_terms(
    superpixels: np.ndarray, colors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Equation 9.

    Args:
        superpixels: int32 [height, width].
        colors: [superpixels, 3].

    Returns:
        The adjacent superpixels [pairs, 2], and the weight of each pair [pairs]: the length of
        their border over one plus the distance of their colors.
    """
    pairs, border_lengths = find_shared_borders(superpixels)
    distances = np.linalg.norm(colors[pairs[:, 0]] - colors[pairs[:, 1]], axis=1)
    return pairs, border_lengths / (1 + distances)
