import functools

import numpy as np

from wsseg_tf.methods.zoom_out.crf import compute_pairwise_terms, solve_superpixel_crf


def test_equation_9_matches_a_manual_calculation():
    superpixels = np.array([[0, 0, 1], [0, 0, 1], [2, 2, 1]])
    colors = np.array([[1, 0, 0], [1, 3, 4], [1, 0, 0]])
    pairs, weights = compute_pairwise_terms(superpixels, colors)
    assert pairs.tolist() == [[0, 1], [0, 2], [1, 2]]
    np.testing.assert_allclose(weights, [2 / 6, 2, 1 / 6])


def test_background_is_one_minus_saliency_and_absent_classes_are_excluded():
    solve_crf = functools.partial(
        solve_superpixel_crf,
        probabilities=np.array([[1, 0.6], [1, 0.6], [1, 0.6], [1, 0.01]]),
        is_present=np.array([False, True]),
        saliency=np.array([0.9, 0.3, 0.9, 0]),
        colors=np.zeros((4, 3)),
        superpixels=np.array([[0, 1, 2, 3]]),
    )
    unsmoothed = solve_crf(smoothness=0)
    assert unsmoothed.argmax(axis=0).tolist() == [2, 0, 2, 0]
    np.testing.assert_allclose(unsmoothed[:, 0], [0.1 / 0.7 / 2, 0, (1 + 0.6 / 0.7) / 2], rtol=1e-6)
    assert solve_crf(smoothness=1).argmax(axis=0).tolist() == [2, 2, 2, 0]
