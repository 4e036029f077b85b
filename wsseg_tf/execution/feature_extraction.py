"""Fills the feature store. Each image's features are computed once, for all runs."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic

from wsseg_tf.artifacts.feature_store import FeatureStore
from wsseg_tf.core.progress import track_phase
from wsseg_tf.core.records import Record
from wsseg_tf.datasets.shards import ImageShards, ValidatedImage
from wsseg_tf.execution.executors import Executor
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import Source
from wsseg_tf.execution.stage import Stage


@dataclasses.dataclass(frozen=True)
class FeatureStage(Generic[Record]):
    """A per-image computation that depends on no tag, name or trained weight.

    Attributes:
        id: See `Stage.id`.
        label: The name of its progress phase.
        record_type: The fields of its output.
        function: Takes one item of each input source.
        settings: All that `function` depends on, beside its inputs.
        bytes_per_image: The approximate size of a record.
        schema_version: Increment it when the output for the same input and settings changes.
            Stored features are valid in every release that has the same number.
    """

    id: str
    label: str
    record_type: type[Record]
    function: Callable[..., Record]
    settings: object
    bytes_per_image: int
    schema_version: int


@dataclasses.dataclass(frozen=True)
class FeatureExtractor:
    """Looks up the features of `images` in an open `store`, and computes the missing ones."""

    store: FeatureStore
    images: ImageShards
    executor: Executor
    _bytes_by_stage: dict[str, int] = dataclasses.field(default_factory=dict, init=False)

    @property
    def image_files(self) -> Source[bytes]:
        """The content of each image's file, as an input of `extract`."""
        return _ImageFiles(self.images.images)

    def extract(self, feature_stage: FeatureStage[Record], *sources: Source[Any]) -> Shards[Record]:
        """Runs a feature stage as one progress phase.

        Args:
            feature_stage: What to compute.
            *sources: Its inputs, with one image per shard: `image_files`, or `Shards.split` of
                earlier features.

        Returns:
            The features, sharded like `images`.

        Raises:
            StorageError: If the disk has too little free space.
        """
        stage = Stage(
            self.store.directory,
            feature_stage.id,
            feature_stage.record_type,
            feature_stage.settings,
            self.executor,
            feature_stage.schema_version,
        )
        output = stage.plan_output(*sources)
        self.store.mark_used(output.paths)
        self._bytes_by_stage[feature_stage.id] = len(output.sizes) * feature_stage.bytes_per_image
        self.store.check_capacity(
            total_bytes=sum(self._bytes_by_stage.values()),
            new_bytes=len(output.find_incomplete()) * feature_stage.bytes_per_image,
        )
        with track_phase(feature_stage.label, len(output.sizes)):
            stage.map(feature_stage.function, *sources)
        return output.regroup(self.images.sizes)


@dataclasses.dataclass(frozen=True)
class _ImageFiles:
    """A source with one image per shard, fingerprinted by its content alone."""

    images: Sequence[ValidatedImage]

    @property
    def fingerprints(self) -> Sequence[str]:
        return [image.digest for image in self.images]

    @property
    def sizes(self) -> Sequence[int]:
        return [1] * len(self.images)

    def read(self, indices: Iterable[int]) -> Iterator[bytes]:
        return (self.images[index].read() for index in indices)

    def select_shard(self, index: int) -> "_ImageFiles":
        return _ImageFiles([self.images[index]])
