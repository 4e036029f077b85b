"""The VGG16 localizer's input per proposal: a crop of the trunk's maps, or its frozen fc6."""

from collections.abc import Mapping
from typing import Protocol, TypeVar

import tensorflow as tf

from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor, FeatureStage
from wsseg_tf.execution.shards import Shards
from wsseg_tf.execution.sources import Source, zip_sources
from wsseg_tf.methods.common.fc6_features import Fc6Features, FrozenFc6
from wsseg_tf.methods.feedback.deeplab.proposal_sources import BoxedProposals
from wsseg_tf.models.trunk import IMAGE_SPEC, ConvFeatures
from wsseg_tf.models.vgg16_trunk import BOXES_SPEC, Vgg16Trunk
from wsseg_tf.ops.tracing import trace

_Input = TypeVar("_Input")
_MapsAndProposals = tuple[ConvFeatures, BoxedProposals]


class LocalizerInputs(Protocol[_Input]):
    """One representation of an image's proposals."""

    @property
    def spec(self) -> _Input:
        """The structure of one image's input, with a `tf.TensorSpec` in each field."""

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        """Returns the function of each stage that `extract` runs, by stage id."""

    def extract(
        self,
        extractor: FeatureExtractor,
        features: Shards[ConvFeatures],
        proposals: Shards[BoxedProposals],
    ) -> Source[_Input]:
        """Returns the input of each of the extractor's images."""

    def compute(self, features: ConvFeatures, proposals: BoxedProposals) -> _Input:
        """Returns the input of one image."""

    def count_proposals(self, item: _Input) -> int:
        """Returns the number of proposals in one image's input."""

    def gather(self, item: _Input, indices: tf.Tensor) -> tf.Tensor:
        """Returns the localizer's batch [indices, rows, columns, channels] for some proposals."""


class CropInputs:
    """Crops of the trunk's maps, in which what is outside the mask has `outside_weight`."""

    def __init__(self, trunk: Vgg16Trunk, outside_weight: float) -> None:
        self._trunk = trunk
        self._outside_weight = outside_weight

    @property
    def spec(self) -> _MapsAndProposals:
        proposal_spec = BoxedProposals(
            superpixels=tf.TensorSpec([None, None], tf.int32),
            members=tf.TensorSpec([None, None], tf.bool),
            boxes=BOXES_SPEC,
            image=IMAGE_SPEC,
        )
        return self._trunk.feature_spec, proposal_spec

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {}

    def extract(
        self,
        extractor: FeatureExtractor,
        features: Shards[ConvFeatures],
        proposals: Shards[BoxedProposals],
    ) -> Source[_MapsAndProposals]:
        return zip_sources(features, proposals)

    def compute(self, features: ConvFeatures, proposals: BoxedProposals) -> _MapsAndProposals:
        return features, proposals

    def count_proposals(self, item: _MapsAndProposals) -> int:
        _, boxed = item
        return len(boxed.boxes)

    def gather(self, item: _MapsAndProposals, indices: tf.Tensor) -> tf.Tensor:
        features, boxed = item
        return self._trunk.crop_proposals(
            features.maps, boxed.proposals, boxed.boxes, indices, self._outside_weight
        )


class Fc6Inputs:
    """The frozen fc6 of each of the `CropInputs`, which the feature store keeps."""

    def __init__(
        self, trunk: Vgg16Trunk, fc6: FrozenFc6, outside_weight: float, max_proposal_count: int
    ) -> None:
        self._fc6 = fc6
        self._channel_count = trunk.weights.count_channels("fc6")
        self._crops = CropInputs(trunk, outside_weight)
        self._traced_activations = trace(self._compute_activations, list(self._crops.spec))
        self._stage = FeatureStage(
            id="proposal features",
            label="Extracting proposal features",
            record_type=Fc6Features,
            function=self.compute,
            settings=outside_weight,
            bytes_per_image=max_proposal_count * fc6.bytes_per_crop,
            schema_version=1,
        )

    @property
    def spec(self) -> Fc6Features:
        return Fc6Features(tf.TensorSpec([None, None], tf.float16))

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        return {self._stage.id: self._stage.function}

    def extract(
        self,
        extractor: FeatureExtractor,
        features: Shards[ConvFeatures],
        proposals: Shards[BoxedProposals],
    ) -> Source[Fc6Features]:
        return extractor.extract(self._stage, features.split(), proposals.split())

    def compute(self, features: ConvFeatures, proposals: BoxedProposals) -> Fc6Features:
        self._fc6.load_layer()
        return Fc6Features(self._traced_activations(features, proposals).numpy())

    def count_proposals(self, item: Fc6Features) -> int:
        return len(item.activations)

    def gather(self, item: Fc6Features, indices: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.gather(item.activations, indices), [-1, 1, 1, self._channel_count])

    def _compute_activations(self, features: ConvFeatures, proposals: BoxedProposals) -> tf.Tensor:
        indices = tf.range(tf.shape(proposals.boxes)[0])
        return self._fc6.compute_activations(self._crops.gather((features, proposals), indices))
