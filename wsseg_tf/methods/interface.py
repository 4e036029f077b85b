"""The interface of a method: networks that train on tags, predict, and explain a prediction."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from wsseg_tf.datasets.shards import ImageRecord, ImageShards, MaskRecord
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import AbsentSource, Source
from wsseg_tf.inference.networks import Encoder
from wsseg_tf.models.trunk import Trunk
from wsseg_tf.training.trainer import Trainer

_Features = TypeVar("_Features")


class TagRecord(NamedTuple):
    """An image's tags, as class `indices` from 1 and as a `multi_hot` vector, float32 [tags]."""

    indices: list[int]
    multi_hot: np.ndarray


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """The training images. All sources list them in the same order.

    Attributes:
        images: Their files.
        tags: Their tags, stored apart so that training never reads an image again.
        tag_matrix: bool [images, tags], the same in memory.
        annotated_masks: The masks to train on too. An image without one has None or an empty mask.
    """

    images: ImageShards
    tags: Shards[TagRecord]
    tag_matrix: np.ndarray
    annotated_masks: Source[MaskRecord | None]


@dataclasses.dataclass(frozen=True)
class TrainingResult(Generic[_Features]):
    """The outputs of training, other than the head's weights.

    Attributes:
        features: Each training image's features, or None where they are not stored.
        rounds: The metrics of each round, for a method that has rounds.
    """

    features: Source[_Features | None]
    rounds: Sequence[dict[str, float]] = ()


class Panel(NamedTuple):
    """A map with `values` in 0..1, [rows, columns] of any resolution, that covers the image."""

    title: str
    values: np.ndarray


# Rows of panels, by heading.
ExplanationMaps = dict[str, list[Panel]]


class Method(abc.ABC, Generic[_Features]):
    """An algorithm from a paper. It starts with a pretrained trunk and an untrained head.

    Attributes:
        trunk: The frozen backbone.
        encoder: Computes the head's input. It is the trunk, unless trained layers take part.
        head: An `inference.networks.Head`, and the Keras model with all weights that a run stores.
    """

    trunk: Trunk[Any]
    encoder: Encoder[_Features]
    head: Any

    @abc.abstractmethod
    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        """Returns the function of each stage that runs on the extractor's executor, by stage id."""

    @abc.abstractmethod
    def train(
        self, data: TrainingSet, extractor: FeatureExtractor, trainer: Trainer
    ) -> TrainingResult[_Features]:
        """Trains `head`, and reports its progress phases.

        Args:
            data: The images and their supervision.
            extractor: Gives the stored features of those images.
            trainer: Trains each network.
        """

    @abc.abstractmethod
    def explain(
        self, record: ImageRecord, features: _Features, captions: Mapping[int, str]
    ) -> ExplanationMaps:
        """Returns the intermediate maps of a prediction.

        Args:
            record: The image. Its tags are not used.
            features: The encoder's output for it.
            captions: The labels to show, with their titles.
        """

    def extract_prediction_features(self, extractor: FeatureExtractor) -> Source[_Features | None]:
        """Returns the encoder's output from the feature store, or None if it cannot be shared."""
        return AbsentSource(extractor.images.sizes)

    def fingerprint_input_files(self, images: ImageShards) -> list[Sequence[str]]:
        """Returns the shard fingerprints of each kind of file that is read beside the images.

        Raises:
            DatasetError: If such a file is missing.
        """
        return []
