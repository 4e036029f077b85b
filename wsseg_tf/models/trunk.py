"""The interface of a trunk: a frozen, pretrained backbone that maps an image to features."""

from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import tensorflow as tf

IMAGE_SPEC = tf.TensorSpec([None, None, 3], tf.uint8)


class PatchFeatures(NamedTuple):
    """The features of a vision transformer.

    The fields hold arrays in a stored record, tensors in a graph, and `TensorSpec`s in a spec.

    Attributes:
        patch_tokens: float16 [rows, columns, feature_dim].
        cls_token: float32 [feature_dim].
        attention: float32 [rows, columns], the class token's attention to each patch in the last
            block, averaged over the heads and scaled to a mean of 1.
    """

    patch_tokens: np.ndarray
    cls_token: np.ndarray
    attention: np.ndarray


class ConvFeatures(NamedTuple):
    """The features of a convolutional network.

    The field holds an array in a stored record, a tensor in a graph, and a `TensorSpec` in a spec.

    Attributes:
        maps: float16 [rows, columns, feature_dim], or the resized uint8 image if the trunk has no
            layers.
    """

    maps: np.ndarray


FeaturesT = TypeVar("FeaturesT", bound=NamedTuple)
_FeaturesT_co = TypeVar("_FeaturesT_co", bound=NamedTuple, covariant=True)


class Trunk(Protocol[_FeaturesT_co]):
    """A frozen backbone. Its features do not depend on the tags, so they can be cached.

    Building a trunk does not hash its checkpoint. The first read of a fingerprint does, so the
    checkpoint's files must still exist then. Implementations are not `tf.Module`s, because saving
    a module reads all of its properties.
    """

    @property
    def feature_spec(self) -> _FeaturesT_co:
        """The `tf.TensorSpec` of each feature."""

    @property
    def precision(self) -> str:
        """The dtype that it computes in."""

    @property
    def fingerprint(self) -> str:
        """A hash of the weights and settings that determine the result of `encode`."""

    @property
    def prediction_fingerprint(self) -> str:
        """The same for `encode_for_prediction`. It equals `fingerprint` at equal resolutions."""

    @property
    def bytes_per_image(self) -> int:
        """The size of the result of `encode` for a 4:3 image."""

    def compute_fingerprint(self, precision: str) -> str:
        """Returns the `fingerprint` that this trunk has on a machine that uses `precision`."""

    def encode(self, image: tf.Tensor) -> _FeaturesT_co:
        """Computes features at the training resolution.

        Args:
            image: RGB, uint8 [height, width, 3], of any size.

        Returns:
            Tensors that match `feature_spec`.
        """

    def encode_for_prediction(self, image: tf.Tensor) -> _FeaturesT_co:
        """Like `encode`, at the prediction resolution, which may be higher."""


class PatchTrunk(Trunk[PatchFeatures], Protocol):
    """A trunk whose features are a grid of patch tokens."""

    @property
    def feature_dim(self) -> int:
        """The number of channels of a token."""

    @property
    def max_grid_size(self) -> int:
        """The long side of the grid that `encode` returns, in patches."""
