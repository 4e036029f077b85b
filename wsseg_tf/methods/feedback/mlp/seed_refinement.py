"""From seeds to masks without GrabCut: a random walk propagates the seeds between patches."""

import numpy as np
import tensorflow as tf

from wsseg_tf.config.mlp_feedback import SeedRefinementSettings
from wsseg_tf.execution.sources import Source
from wsseg_tf.methods.feedback.aggregation import Seed
from wsseg_tf.methods.feedback.components import CachedFunction, SeedRefiner
from wsseg_tf.models.trunk import PatchFeatures
from wsseg_tf.ops.random_walk import RandomWalk
from wsseg_tf.ops.tracing import trace


def create_seed_refiner(
    features: Source[PatchFeatures], feature_spec: PatchFeatures, settings: SeedRefinementSettings
) -> SeedRefiner:
    """Returns a refiner that leaves a patch ambiguous if its vote is within a margin of 0.5.

    Args:
        features: Each image's features, which define the similarity of patches.
        feature_spec: The trunk's.
        settings: The vote of an ambiguous seed, the margin and the random walk.
    """
    seed_votes = np.array([0, settings.ambiguous_vote, 1], np.float32)  # By `Seed`.

    @trace(input_signature=[feature_spec.patch_tokens, tf.TensorSpec([None, None, None])])
    def propagate_votes(patch_tokens: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        walk = RandomWalk(tf.cast(patch_tokens, tf.float32), settings.spread)
        return walk.propagate(votes, settings.spread.steps)

    def refine_seeds(image_features: PatchFeatures, seeds: np.ndarray) -> np.ndarray:
        votes = propagate_votes(image_features.patch_tokens, seed_votes[seeds]).numpy()
        is_object = votes >= 0.5 + settings.margin
        is_background = votes < 0.5 - settings.margin
        return np.select([is_object, is_background], [Seed.OBJECT, Seed.BACKGROUND], Seed.AMBIGUOUS)

    return CachedFunction(refine_seeds, features, settings)
