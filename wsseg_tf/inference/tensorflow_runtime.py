"""The `Runtime` that executes a method's Keras networks as TensorFlow graphs."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

from wsseg_tf.config.base import CrfSettings
from wsseg_tf.core.errors import ExecutionError
from wsseg_tf.inference.networks import Encoder, Head
from wsseg_tf.inference.refinement import refine_probabilities
from wsseg_tf.models.trunk import IMAGE_SPEC
from wsseg_tf.ops.tracing import trace

_Features = TypeVar("_Features")


class SegmentationTensors(NamedTuple):
    """The fields of a `MaskPrediction` that an exported model returns."""

    labels: tf.Tensor
    confidence: tf.Tensor
    presence: tf.Tensor


class TensorFlowRuntime(Generic[_Features]):
    """Traces each step on first use, for any image size. The graphs share the networks' weights.

    They hold stock ops only, except for pydensecrf, `zoom_out` and the proposal prior of `fcn_gbp`.

    Attributes:
        segment: All three steps as one graph, for export. It maps uint8 RGB [height, width, 3] to
            `SegmentationTensors`.
    """

    def __init__(
        self, encoder: Encoder[_Features], head: Head[_Features], crf_settings: CrfSettings
    ) -> None:
        self._encoder = encoder
        self._head = head
        self._crf_settings = crf_settings
        classify_untagged = functools.partial(head.classify, multi_hot_tags=None)
        refine = functools.partial(refine_probabilities, settings=crf_settings)
        self._encode = trace(encoder.encode_for_prediction, [IMAGE_SPEC])
        self._classify_untagged = trace(classify_untagged, [encoder.feature_spec])
        self._classify_tagged = trace(head.classify, [encoder.feature_spec, tf.TensorSpec([None])])
        self._refine = trace(refine, [tf.TensorSpec([None, None, None]), IMAGE_SPEC])
        self.segment = trace(self._segment_image, [IMAGE_SPEC])

    def encode(self, image: np.ndarray) -> _Features:
        """See `Runtime.encode`."""
        with _translate_memory_errors(image):
            features: _Features = self._encode(image)
        return features

    def classify(
        self, features: _Features, multi_hot_tags: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Runtime.classify`."""
        if multi_hot_tags is None:
            output = self._classify_untagged(features)
        else:
            output = self._classify_tagged(features, multi_hot_tags)
        return output.probabilities.numpy(), output.presence.numpy()

    def refine(self, probabilities: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """See `Runtime.refine`."""
        with _translate_memory_errors(image):
            labels, confidence = self._refine(probabilities, image)
            return labels.numpy(), confidence.numpy()

    def _segment_image(self, image: tf.Tensor) -> SegmentationTensors:
        output = self._head.classify(self._encoder.encode_for_prediction(image), None)
        labels, confidence = refine_probabilities(output.probabilities, image, self._crf_settings)
        return SegmentationTensors(labels, confidence, output.presence)


@contextlib.contextmanager
def _translate_memory_errors(image: np.ndarray) -> Iterator[None]:
    try:
        yield
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        height, width = image.shape[:2]
        raise ExecutionError(
            f"There is not enough memory to segment an image of {width} x {height} pixels.",
            hint="Downscale it, or split it into tiles.",
        ) from error
