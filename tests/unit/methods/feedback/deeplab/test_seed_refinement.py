import numpy as np
import pytest

from tests.support.images import make_noise_image
from wsseg_tf.config.loading import load_recipe
from wsseg_tf.config.vgg16 import GrabCutSettings
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.methods.feedback.aggregation import Seed, aggregate_scores, find_seeds, merge_trimaps
from wsseg_tf.methods.feedback.deeplab.seed_refinement import refine_seeds_with_grabcut
from wsseg_tf.ops.proposals import Proposals

SETTINGS = GrabCutSettings(passes=5, long_side=50)


def test_section_4_1_turns_proposal_scores_into_a_mask():
    """A red object covers columns 10 to 29 of 50, on gray.

    The summed scores are 1.8 in columns 15 to 24, 0.9 in the rest of 5 to 34, and 0 elsewhere,
    because a score of 0.5 is not above the threshold. Those are the three clusters, and GrabCut
    divides the middle one by color.
    """
    image = np.full((20, 50, 3), 128) + make_noise_image(0, 20, 50) // 64
    image[:, 10:30, 0] = 250
    columns = np.arange(50)
    spans = [(15, 25), (5, 35), (30, 50)]
    members = np.array([(columns >= start) & (columns < stop) for start, stop in spans])
    proposals = Proposals(np.tile(columns, (20, 1)), members)
    aggregation_settings = load_recipe("feedback_paper").feedback.aggregation
    maps = aggregate_scores(proposals, np.array([[0.9, 0.9, 0.5]]), None, aggregation_settings)
    seeds = find_seeds(maps)
    assert seeds[0, 0].tolist() == [0] * 5 + [1] * 10 + [2] * 10 + [1] * 10 + [0] * 15
    trimaps = refine_seeds_with_grabcut(np.uint8(image), seeds, SETTINGS)
    assert merge_trimaps(trimaps, maps, [4]).tolist() == [[0] * 10 + [4] * 20 + [0] * 20] * 20


@pytest.mark.parametrize(("seed", "expected"), [(Seed.BACKGROUND, IGNORE_INDEX), (Seed.OBJECT, 4)])
def test_uniform_seeds_give_a_uniform_mask(seed, expected):
    """A tag without an object seed must not label its whole image as background."""
    trimaps = refine_seeds_with_grabcut(make_noise_image(0), np.full((1, 8, 12), seed), SETTINGS)
    assert (merge_trimaps(trimaps, np.ones((1, 8, 12)), [4]) == expected).all()
