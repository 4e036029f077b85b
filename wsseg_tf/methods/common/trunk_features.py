"""A frozen trunk's features, through the feature store."""

from collections.abc import Callable, Mapping
from typing import Generic

import numpy as np
import tensorflow as tf

from wsseg_tf.datasets.images import decode_image
from wsseg_tf.execution.executors import StageFunction
from wsseg_tf.execution.feature_extraction import FeatureExtractor, FeatureStage
from wsseg_tf.execution.shards import Shards
from wsseg_tf.models.precision import describe_arithmetic
from wsseg_tf.models.trunk import IMAGE_SPEC, FeaturesT, Trunk
from wsseg_tf.ops.tracing import trace

_TRAINING_STAGE_ID = "features"
_PREDICTION_STAGE_ID = "prediction features"
# It covers image decoding, resizing and the trunks' arithmetic.
_SCHEMA_VERSION = 1


class TrunkFeatures(Generic[FeaturesT]):
    """The feature stages of one trunk, at its training and its prediction resolution."""

    def __init__(self, trunk: Trunk[FeaturesT]) -> None:
        self._trunk = trunk
        self._functions = {
            _TRAINING_STAGE_ID: _make_file_encoder(trunk.encode),
            _PREDICTION_STAGE_ID: _make_file_encoder(trunk.encode_for_prediction),
        }

    def get_stage_functions(self) -> Mapping[str, StageFunction]:
        """Returns the function of each stage, by stage id."""
        return self._functions

    def extract(self, extractor: FeatureExtractor) -> Shards[FeaturesT]:
        """Returns the features of the extractor's images at the training resolution."""
        return self._run_stage(extractor, _TRAINING_STAGE_ID, self._trunk.fingerprint)

    def extract_for_prediction(self, extractor: FeatureExtractor) -> Shards[FeaturesT]:
        """Returns the features of the extractor's images at the prediction resolution."""
        fingerprint = self._trunk.prediction_fingerprint
        if fingerprint == self._trunk.fingerprint:
            return self.extract(extractor)
        return self._run_stage(extractor, _PREDICTION_STAGE_ID, fingerprint)

    def _run_stage(
        self, extractor: FeatureExtractor, stage_id: str, trunk_fingerprint: str
    ) -> Shards[FeaturesT]:
        stage = FeatureStage(
            id=stage_id,
            label="Extracting features",
            record_type=type(self._trunk.feature_spec),
            function=self._functions[stage_id],
            settings=(trunk_fingerprint, describe_arithmetic(self._trunk.precision)),
            bytes_per_image=self._trunk.bytes_per_image,
            schema_version=_SCHEMA_VERSION,
        )
        return extractor.extract(stage, extractor.image_files)


def _make_file_encoder(encode: Callable[[tf.Tensor], FeaturesT]) -> Callable[[bytes], FeaturesT]:
    traced_encode = trace(encode, [IMAGE_SPEC])

    def encode_file(content: bytes) -> FeaturesT:
        features: FeaturesT = tf.nest.map_structure(
            np.asarray, traced_encode(decode_image(content))
        )
        return features

    return encode_file
