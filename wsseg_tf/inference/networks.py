"""The Keras networks that a runtime executes. Each method provides both."""

from typing import NamedTuple, Protocol, TypeVar

import tensorflow as tf

_Features_co = TypeVar("_Features_co", covariant=True)
_Features_contra = TypeVar("_Features_contra", contravariant=True)


class HeadOutput(NamedTuple):
    """The prediction of a head. Labels are the background and then the tags.

    Attributes:
        probabilities: float32 [labels, rows, columns], at the head's own resolution.
        presence: float32 [tags], the probability that each class is in the image.
    """

    probabilities: tf.Tensor
    presence: tf.Tensor


class Encoder(Protocol[_Features_co]):
    """The expensive step of a prediction, which needs no tags."""

    @property
    def feature_spec(self) -> _Features_co:
        """The features' record, with a `tf.TensorSpec` in each field."""

    def encode_for_prediction(self, image: tf.Tensor) -> _Features_co:
        """Returns the features of uint8 RGB [height, width, 3]."""


class Head(Protocol[_Features_contra]):
    """The trainable network of a method. It is also the Keras model whose weights a run stores."""

    def classify(self, features: _Features_contra, multi_hot_tags: tf.Tensor | None) -> HeadOutput:
        """Predicts coarse class probabilities.

        Args:
            features: The encoder's output for one image.
            multi_hot_tags: float32 [tags], the classes that may be predicted, or None to let the
                head decide. They never affect `presence`.
        """
