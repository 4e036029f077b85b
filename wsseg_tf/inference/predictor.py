"""The predictor: encodes an image once, and then predicts masks from its features."""

import dataclasses
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from wsseg_tf.datasets.labels import encode_multi_hot

_Features = TypeVar("_Features")


class Runtime(Protocol[_Features]):
    """Runs a model's trunk (backbone), head and refinement. Label 0 is the background."""

    def encode(self, image: np.ndarray) -> _Features:
        """Runs the trunk on uint8 RGB [height, width, 3]."""

    def classify(
        self, features: _Features, multi_hot_tags: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Runs the head, and returns `MaskPrediction.probabilities` and `.presence`."""

    def refine(self, probabilities: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Applies the CRF and upsamples. Returns `MaskPrediction.labels` and `.confidence`."""


@dataclasses.dataclass(frozen=True, eq=False)
class MaskPrediction:
    """The result of `Predictor.predict`.

    Attributes:
        labels: uint8 [height, width], the class index of each pixel. 0 is the background.
        confidence: float32 [height, width], the probability of that class.
        presence: float32 [tags], the probability that each class is in the image. It depends on the
            image alone, also when tags are given.
        probabilities: float32 [labels, rows, columns], the head's output before refinement.
    """

    labels: np.ndarray
    confidence: np.ndarray
    presence: np.ndarray
    probabilities: np.ndarray


class Predictor(Generic[_Features]):
    """Holds one image and its features, so that repeated predictions run the trunk only once.

        predictor = Predictor(runtime, tag_count=20)
        predictor.set_image(image)
        mask = predictor.predict().labels
        pseudo_mask = predictor.predict(tags=[8, 15]).labels

    A predictor is cheap to create and is not thread-safe. Threads may share one runtime.
    """

    def __init__(self, runtime: Runtime[_Features], tag_count: int) -> None:
        """Creates a predictor without an image.

        Args:
            runtime: The trained model.
            tag_count: The number of its classes, without the background.
        """
        self._runtime = runtime
        self._tag_count = tag_count
        self._state: tuple[np.ndarray, _Features] | None = None

    def set_image(self, image: np.ndarray, features: _Features | None = None) -> None:
        """Computes the features of an image, for `predict`.

        Args:
            image: uint8 RGB [height, width, 3], of any size.
            features: Its features, if they are stored. The trunk is then not run.

        Raises:
            ValueError: If `image` has another dtype or shape.
        """
        self.reset_image()
        check_rgb_image(image)
        if features is None:
            features = self._runtime.encode(image)
        self._state = (image, features)

    def predict(self, tags: Sequence[int] | None = None) -> MaskPrediction:
        """Predicts a mask for the current image.

        Args:
            tags: The class indices, from 1, that the image is known to contain. No other class is
                predicted. If None, the model decides which classes are present.

        Returns:
            The mask at the size of the image, with its scores.

        Raises:
            RuntimeError: If no image is set.
            ValueError: If a tag is not from 1 to `tag_count`.
        """
        image, features = self._get_state()
        multi_hot_tags = None
        if tags is not None:
            if not all(1 <= tag <= self._tag_count for tag in tags):
                raise ValueError(f"tags must be from 1 to {self._tag_count}, not {list(tags)}.")
            multi_hot_tags = encode_multi_hot(tags, self._tag_count)
        probabilities, presence = self._runtime.classify(features, multi_hot_tags)
        labels, confidence = self._runtime.refine(probabilities, image)
        return MaskPrediction(labels, confidence, presence, probabilities)

    def get_features(self) -> _Features:
        """Returns the trunk's features of the current image.

        Raises:
            RuntimeError: If no image is set.
        """
        _, features = self._get_state()
        return features

    def reset_image(self) -> None:
        """Releases the current image and its features."""
        self._state = None

    def _get_state(self) -> tuple[np.ndarray, _Features]:
        if self._state is None:
            raise RuntimeError("No image is set. Call set_image first.")
        return self._state


def check_rgb_image(image: np.ndarray) -> None:
    """Raises `ValueError` unless `image` is uint8 [height, width, 3]."""
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise ValueError(
            f"image must be uint8 [height, width, 3], not {image.dtype} {list(image.shape)}."
        )
