import numpy as np

from wsseg_tf.methods.fcn_gbp.objectness import accumulate_rank_scores
from wsseg_tf.ops.proposals import Proposals


def test_objectness_sums_scores_that_fall_with_the_rank():
    members = np.array([[1, 1, 0, 0], [0, 1, 0, 0], [0, 1, 1, 0]], bool)
    objectness = accumulate_rank_scores(Proposals(np.array([[0, 1, 2, 3]]), members))
    np.testing.assert_allclose(objectness, [[3 / 6, 1, 1 / 6, 0]])
