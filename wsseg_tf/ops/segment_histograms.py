"""The color and texture descriptors of selective search."""

import cv2
import numpy as np

_COLOR_BIN_COUNT = 25
_TEXTURE_BIN_COUNT = 10
_ORIENTATION_COUNT = 8
# Four times faster than using every pixel, and adjacent pixels are strongly correlated.
_SUBSAMPLE = np.s_[::2, ::2]


def compute_color_histograms(image: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Computes each segment's histogram of channel values.

    Args:
        image: uint8 [height, width, 3], in any color space.
        segments: int32 [height, width], each pixel's segment index.

    Returns:
        float32 [segments, 3 * 25]. A row sums to 1, or to 0 if its segment was not sampled.
    """
    bins = image[_SUBSAMPLE].astype(np.int32) * _COLOR_BIN_COUNT // 256
    return _compute_histograms(bins, _COLOR_BIN_COUNT, segments)


def compute_texture_histograms(image: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Computes each segment's histogram of Gaussian derivatives in eight orientations.

    Args:
        image: uint8 [height, width, 3], in any color space.
        segments: int32 [height, width], each pixel's segment index.

    Returns:
        float32 [segments, 8 * 3 * 10]. A row sums to 1, or to 0 if its segment was not sampled.
    """
    blurred = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1)
    gradient_x = cv2.Sobel(blurred, -1, 1, 0, ksize=1)[_SUBSAMPLE]
    gradient_y = cv2.Sobel(blurred, -1, 0, 1, ksize=1)[_SUBSAMPLE]
    angles = np.linspace(0, 2 * np.pi, _ORIENTATION_COUNT, endpoint=False, dtype=np.float32)
    derivatives = np.concatenate(
        [gradient_x * np.cos(angle) + gradient_y * np.sin(angle) for angle in angles], axis=2
    )
    scale = (_TEXTURE_BIN_COUNT - 0.01) / max(float(derivatives.max()), 1e-6)
    bins = (np.maximum(derivatives, 0) * scale).astype(np.int32)
    return _compute_histograms(bins, _TEXTURE_BIN_COUNT, segments)


def _compute_histograms(bins: np.ndarray, bin_count: int, segments: np.ndarray) -> np.ndarray:
    """Counts the subsampled `bins` [rows, columns, channels] by segment and channel."""
    segment_count = segments.max() + 1
    histogram_length = bins.shape[2] * bin_count
    segment_offsets = (segments[_SUBSAMPLE] * histogram_length)[..., None]
    channel_offsets = np.arange(0, histogram_length, bin_count, dtype=np.int32)
    keys = segment_offsets + channel_offsets + bins
    counts = np.bincount(keys.ravel(), minlength=segment_count * histogram_length)
    histograms = counts.reshape(segment_count, histogram_length)
    totals = np.maximum(histograms.sum(axis=1, keepdims=True), 1)
    return np.asarray(histograms / totals, np.float32)
