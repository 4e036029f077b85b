"""SLIC superpixels (Achanta et al.), their adjacency, and average pooling over them."""

import functools
import math

import cv2
import numpy as np
import scipy.sparse

_ITERATION_COUNT = 5
_MIN_REGION_SIZE = 4


def compute_slic_superpixels(image: np.ndarray, count: int, compactness: float) -> np.ndarray:
    """Over-segments an image with SLIC.

    Args:
        image: RGB, uint8 [height, width, 3].
        count: The approximate number of superpixels.
        compactness: The weight of position relative to color. Higher gives more regular shapes.

    Returns:
        int32 [height, width], each pixel's superpixel index. Indices are consecutive from 0.
    """
    height, width, _ = image.shape
    region_size = max(round(math.sqrt(height * width / count)), _MIN_REGION_SIZE)
    # OpenCV reads out of bounds if the image is smaller than one superpixel.
    padding = [(0, max(region_size - height, 0)), (0, max(region_size - width, 0)), (0, 0)]
    padded = np.pad(image, padding, "edge")
    lab_image = cv2.cvtColor(cv2.GaussianBlur(padded, (3, 3), 0), cv2.COLOR_RGB2Lab)
    slic = cv2.ximgproc.createSuperpixelSLIC(lab_image, cv2.ximgproc.SLIC, region_size, compactness)
    slic.iterate(_ITERATION_COUNT)
    slic.enforceLabelConnectivity()
    labels: np.ndarray = slic.getLabels()[:height, :width]
    consecutive_indices = np.cumsum(np.bincount(labels.ravel()) > 0, dtype=np.int32) - 1
    return np.asarray(consecutive_indices[labels])


def find_shared_borders(superpixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds the 4-connected pairs of superpixels.

    Args:
        superpixels: int [height, width], each pixel's superpixel index.

    Returns:
        The pairs, int64 [pairs, 2] with the lower index first, and the length of each pair's
        border in pixels, int64 [pairs].
    """
    vertical_pairs = [superpixels[:-1].ravel(), superpixels[1:].ravel()]
    horizontal_pairs = [superpixels[:, :-1].ravel(), superpixels[:, 1:].ravel()]
    pairs = np.hstack([vertical_pairs, horizontal_pairs])
    low, high = np.sort(pairs[:, pairs[0] != pairs[1]], axis=0).astype(np.int64)
    superpixel_count = superpixels.max() + 1
    keys, lengths = np.unique(low * superpixel_count + high, return_counts=True)
    return np.stack(np.divmod(keys, superpixel_count), axis=1), lengths


class SuperpixelPool:
    """Averages maps over each superpixel, as if they were first upsampled to the image's size.

    Bilinear upsampling and averaging are both linear, so they are fused into one sparse matrix per
    map size, and no map is ever held at the image's size.
    """

    def __init__(self, superpixels: np.ndarray) -> None:
        """`superpixels` is int [height, width], with indices that are consecutive from 0."""
        self._image_size = superpixels.shape
        indices = superpixels.ravel()
        weights = (1 / np.bincount(indices)).astype(np.float32)[indices]
        averaging = scipy.sparse.csc_array((weights, indices, np.arange(indices.size + 1)))
        self._matrices = {self._image_size: averaging.tocsr()}

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        """Pools `maps` [rows, columns, channels] to float32 [superpixels, channels]."""
        rows, columns, channels = maps.shape
        size = (rows, columns)
        if size not in self._matrices:
            upsampling = _build_upsampling_matrix(size, self._image_size)
            self._matrices[size] = self._matrices[self._image_size] @ upsampling
        means: np.ndarray = self._matrices[size] @ maps.reshape(-1, channels).astype(np.float32)
        return means


@functools.lru_cache(maxsize=16)  # Most images of a dataset have one of a few sizes.
def _build_upsampling_matrix(
    source_size: tuple[int, int], target_size: tuple[int, int]
) -> scipy.sparse.csr_array:
    """Returns the bilinear resize of a flattened map, as [target pixels, source pixels]."""
    row_matrix = _build_interpolation_matrix(source_size[0], target_size[0])
    column_matrix = _build_interpolation_matrix(source_size[1], target_size[1])
    return scipy.sparse.kron(row_matrix, column_matrix, "csr")


def _build_interpolation_matrix(source_length: int, target_length: int) -> scipy.sparse.csr_array:
    identity = np.eye(source_length, dtype=np.float32)
    return scipy.sparse.csr_array(cv2.resize(identity, (source_length, target_length)))
