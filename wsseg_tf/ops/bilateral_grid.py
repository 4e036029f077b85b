"""Gaussian filtering over position and color in linear time, on a sparse five-dimensional grid.

Each pixel falls in one cell, and only occupied cells exist, as in Barron and Poole's bilateral
solver. Filtering splats the pixels into their cells, blurs along each axis, and slices the cells.
"""

import numpy as np
import tensorflow as tf

# Binning twice and a [1, 2, 1] blur have a variance of 2/12 + 1/2 cells along each axis, which
# would make a cell 1.22 sigmas. Blur does not cross empty cells, and wider cells compensate.
_CELL_SIZE_IN_SIGMAS = 1.4
_AXIS_COUNT = 5
_BITS_PER_AXIS = 10

# A rotation, so distances are unchanged. Shading moves colors along the gray axis, and the blur
# has its longest range where neighboring cells are aligned with an axis.
_RGB_TO_OPPONENT = np.float32(np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]).T / np.sqrt([3, 2, 6]))
# Makes every opponent color coordinate positive.
_COLOR_OFFSET = 256.0


class BilateralGrid:
    """Filters with the kernel exp(-|p - q|² / 2 spatial_sigma² - |I_p - I_q|² / 2 color_sigma²).

    The kernel K is normalized symmetrically, as D^-1/2 K D^-1/2, where D holds its row sums.
    """

    def __init__(self, image: tf.Tensor, spatial_sigma: tf.Tensor, color_sigma: float) -> None:
        """Builds the grid of one image.

        Args:
            image: float32 [height, width, 3] in 0..255.
            spatial_sigma: The standard deviation of position, in pixels.
            color_sigma: The standard deviation of color, in the units of `image`.
        """
        strides = [1 << (_BITS_PER_AXIS * axis) for axis in range(_AXIS_COUNT)]
        axis_strides = tf.constant(strides, tf.int64)
        pixel_keys = _compute_cell_keys(image, spatial_sigma, color_sigma, axis_strides)
        cell_keys, self._cell_indices = tf.unique(pixel_keys)
        self._cell_count = tf.size(cell_keys)

        # `unique` numbers values by first appearance, which makes it a hash lookup: the occupied
        # cells come first, and keep their indices. All empty cells map to one extra cell of zeros.
        next_keys = tf.reshape(cell_keys + axis_strides[:, None], [-1])
        lookup = tf.unique(tf.concat([cell_keys, next_keys], axis=0)).idx
        next_indices = tf.minimum(lookup[self._cell_count :], self._cell_count)
        self._neighbors = [
            self._build_neighbor_tables(indices)
            for indices in tf.unstack(tf.reshape(next_indices, [_AXIS_COUNT, -1]))
        ]

        pixel_counts = self._splat_pixels(tf.ones([tf.size(pixel_keys), 1]))
        self._normalizer = tf.math.divide_no_nan(1.0, tf.sqrt(self._blur_cells(pixel_counts)))

    def filter_values(self, values: tf.Tensor) -> tf.Tensor:
        """Filters each row of float32 [channels, height * width], and returns the same shape."""
        cells = self._splat_pixels(tf.transpose(values))
        cells = self._blur_cells(cells * self._normalizer) * self._normalizer
        return tf.transpose(tf.gather(cells, self._cell_indices))

    def _build_neighbor_tables(self, next_indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each cell's previous and next neighbor along one axis, both [cells + 1]."""
        empty_index = self._cell_count
        previous_indices = tf.tensor_scatter_nd_update(
            tf.fill([empty_index + 1], empty_index), next_indices[:, None], tf.range(empty_index)
        )
        return (
            tf.concat([previous_indices[:-1], [empty_index]], 0),
            tf.concat([next_indices, [empty_index]], 0),
        )

    def _splat_pixels(self, values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, self._cell_indices, self._cell_count + 1)

    def _blur_cells(self, cells: tf.Tensor) -> tf.Tensor:
        for previous_indices, next_indices in self._neighbors:
            cells += 0.5 * (tf.gather(cells, previous_indices) + tf.gather(cells, next_indices))
        return cells


def _compute_cell_keys(
    image: tf.Tensor, spatial_sigma: tf.Tensor, color_sigma: float, axis_strides: tf.Tensor
) -> tf.Tensor:
    """Returns each pixel's five cell coordinates, packed into one int64: [height * width]."""
    rows = _quantize_coordinates(tf.range(tf.shape(image)[0], dtype=tf.float32), spatial_sigma)
    columns = _quantize_coordinates(tf.range(tf.shape(image)[1], dtype=tf.float32), spatial_sigma)
    spatial_keys = (rows * axis_strides[0])[:, None] + columns * axis_strides[1]
    colors = tf.matmul(
        _RGB_TO_OPPONENT, tf.reshape(image, [-1, 3]), transpose_a=True, transpose_b=True
    )
    color_keys = _quantize_coordinates(colors + _COLOR_OFFSET, color_sigma) * axis_strides[2:, None]
    return tf.reshape(spatial_keys, [-1]) + tf.reduce_sum(color_keys, axis=0)


def _quantize_coordinates(coordinates: tf.Tensor, sigma: tf.Tensor | float) -> tf.Tensor:
    return tf.cast(coordinates / (sigma * _CELL_SIZE_IN_SIGMAS), tf.int64)
