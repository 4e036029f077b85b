"""Small `Proposals`, and dense masks as their oracle."""

import numpy as np

from wsseg_tf.ops.proposals import Proposals


def expand_masks(proposals):
    """Returns each proposal's mask, bool [proposals, height, width]."""
    return proposals.members[:, proposals.superpixels]


def make_strip_proposals():
    """Returns five proposals on an image of one row of six pixels, each its own superpixel."""
    members = [
        [1, 1, 1, 0, 0, 0],
        [1, 1, 0, 0, 0, 0],
        [0, 0, 1, 1, 0, 0],
        [0, 0, 0, 0, 1, 1],
        [0, 0, 0, 0, 0, 1],
    ]
    return Proposals(np.arange(6)[None], np.array(members, bool))


def make_random_proposals(rng):
    """Returns nine proposals of six superpixels, on an image of 6 rows and 8 columns."""
    superpixels = rng.integers(6, size=(3, 4)).repeat(2, 0).repeat(2, 1)
    return Proposals(superpixels, rng.random((9, 6)) < 0.4)
