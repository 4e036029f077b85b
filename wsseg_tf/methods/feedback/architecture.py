"""The interface between the `feedback` method and the networks that it trains."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from wsseg_tf.datasets.shards import ImageRecord, ImageShards
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import Source
from wsseg_tf.methods.feedback.components import FeedbackComponents
from wsseg_tf.methods.interface import TrainingSet
from wsseg_tf.models.trunk import FeaturesT
from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.training.trainer import Trainer

# What the localizer reads about one image and its proposals.
LocalizerInputT = TypeVar("LocalizerInputT")


@dataclasses.dataclass(frozen=True)
class EncodedDataset(Generic[FeaturesT, LocalizerInputT]):
    """All that is computed from the images without their tags, in the feature store.

    Attributes:
        features: The trunk's output.
        proposals: Records that can be viewed as `Proposals`.
        localizer_inputs: The argument of `Architecture.score_proposals`.
    """

    features: Shards[FeaturesT]
    proposals: Shards[Any]
    localizer_inputs: Source[LocalizerInputT]


class StepCounts(NamedTuple):
    """The units of progress, gradient steps and images, that an architecture's parts report."""

    initialization: int
    segmentation: int
    localization: int


class Architecture(abc.ABC, Generic[FeaturesT, LocalizerInputT]):
    """A proposal source, an image classifier, a segmentation network and a localizer.

    Attributes:
        head: See `Method.head`.
        first_localizer_round: The first round after which the localizer's weights are trained.
        proposal_heading: Of the proposals of one class in an explanation.
    """

    head: Any
    first_localizer_round: int
    proposal_heading = "Top proposals for {}, with their scores"

    @abc.abstractmethod
    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        """Returns the function of each of its feature stages, by stage id."""

    @abc.abstractmethod
    def extract_proposals(
        self, extractor: FeatureExtractor, features: Shards[FeaturesT]
    ) -> EncodedDataset[FeaturesT, LocalizerInputT]:
        """Adds the proposals of the extractor's images to their trunk `features`."""

    @abc.abstractmethod
    def generate_proposals(
        self, record: ImageRecord, features: FeaturesT
    ) -> tuple[Proposals, LocalizerInputT]:
        """Like `extract_proposals`, for one image and without the feature store."""

    @abc.abstractmethod
    def score_proposals(self, localizer_input: LocalizerInputT) -> np.ndarray:
        """Returns the localizer's probabilities, [all classes, proposals]."""

    @abc.abstractmethod
    def compute_class_maps(self, features: FeaturesT) -> dict[str, np.ndarray]:
        """Returns a prediction's terms, by heading: [all classes, rows, columns] in 0..1."""

    @abc.abstractmethod
    def build_components(
        self,
        data: TrainingSet,
        encoded: EncodedDataset[FeaturesT, LocalizerInputT],
        classifier_inputs: Shards[Any],
        trainer: Trainer,
    ) -> FeedbackComponents:
        """Trains the image classifier on `extract_classifier_inputs`, and sets up the branches."""

    @abc.abstractmethod
    def count_steps(self, image_count: int) -> StepCounts:
        """Returns the progress of `build_components`, and of one training of each branch."""

    def extract_classifier_inputs(
        self, extractor: FeatureExtractor, features: Shards[FeaturesT]
    ) -> Shards[Any]:
        """Returns what the image classifier trains on. By default, the trunk's `features`."""
        return features

    def fingerprint_input_files(self, images: ImageShards) -> list[Sequence[str]]:
        """See `Method.fingerprint_input_files`."""
        return []
