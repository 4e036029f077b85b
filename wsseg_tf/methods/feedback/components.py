"""The components that an architecture passes to the round loop.

Each carries its own per-image input, so the loop never inspects the features. The axis `tags` has
one entry per tag of the image.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import keras
import numpy as np

from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import Source, zip_sources
from wsseg_tf.methods.feedback.records import ScoreMaps
from wsseg_tf.methods.interface import TagRecord
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.training.trainer import FitResult, Trainer, TrainingTask

_Input = TypeVar("_Input")
_Argument = TypeVar("_Argument")


@dataclasses.dataclass(frozen=True)
class CachedFunction(Generic[_Input, _Argument]):
    """A per-image function whose results a stage can store.

    Attributes:
        function: Takes an item of `inputs`, and an argument from the round loop.
        inputs: What it reads about each image.
        settings: The settings and the fingerprints of the weights that its results depend on.
    """

    function: Callable[[_Input, _Argument], np.ndarray]
    inputs: Source[_Input]
    settings: object = None

    def extend_settings(self, fingerprint: str) -> "CachedFunction[_Input, _Argument]":
        """Returns the same function, whose results also depend on `fingerprint`."""
        return dataclasses.replace(self, settings=(self.settings, fingerprint))


# Given the image's tags, returns proposal scores [tags, proposals] or maps [tags, rows, columns].
Scorer = CachedFunction[Any, TagRecord]
# Given `Seed`s [tags, height, width], returns them with the ambiguous pixels resolved.
SeedRefiner = CachedFunction[Any, np.ndarray]


@dataclasses.dataclass
class Branch:
    """A network that is trained once per round, starting from its weights of the previous round.

    Attributes:
        trainer: Runs the task.
        task: Trains on pairs of an item of `scorer.inputs` and a target.
        network: Receives each round's weights.
        scorer: Applies `network`.
        last_result: The latest training, or the one to start from.
    """

    trainer: Trainer
    task: TrainingTask[Any]
    network: keras.Model
    scorer: Scorer
    last_result: FitResult[Any] | None = None

    def train(self, stage_id: str, targets: Shards[Any]) -> tuple[Scorer, float]:
        """Trains on each image's `targets`, and returns the trained scorer and the final loss."""
        source = zip_sources(self.scorer.inputs, targets)
        result = self.trainer.fit(stage_id, self.task, source, self.network, self.last_result)
        self.last_result = result
        return self.scorer.extend_settings(result.fingerprint), result.loss


@dataclasses.dataclass(frozen=True)
class FeedbackComponents:
    """The arguments of the round loop.

    Attributes:
        proposals: Each image's mask proposals.
        initial_scorer: Scores the proposals in round 0.
        initial_maps: What round 0 fuses with those scores, in place of a segmentation, or None.
        seed_refiner: Turns seeds into masks.
        segmentation: Trains on `PseudoMask`s, and gives score maps.
        localization: Trains on `ProposalTargets`, and gives proposal scores.
    """

    proposals: Source[Proposals]
    initial_scorer: Scorer
    initial_maps: Source[ScoreMaps | None]
    seed_refiner: SeedRefiner
    segmentation: Branch
    localization: Branch


def create_proposal_scorer(
    score_proposals: Callable[[_Input], np.ndarray], inputs: Source[_Input], settings: object = None
) -> Scorer:
    """Returns a scorer that keeps the image's own tags of scores [all classes, proposals]."""

    def score_tags(item: _Input, tags: TagRecord) -> np.ndarray:
        return score_proposals(item)[[tag - 1 for tag in tags.indices]]

    return CachedFunction(score_tags, inputs, settings)
