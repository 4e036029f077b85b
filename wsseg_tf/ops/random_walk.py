"""Propagation of values between similar patches."""

import tensorflow as tf

from wsseg_tf.config.mlp_feedback import RandomWalkSettings

# The standard deviation of the spatial weight, as a fraction of the long side.
_SPATIAL_SIGMA = 0.125


class RandomWalk:
    """A random walk on the patches of one image.

    Transition probabilities are softmax(cosine similarity / temperature + spatial weight). Without
    the spatial weight, the untextured interior of an object merges with an untextured background.
    """

    def __init__(self, patch_tokens: tf.Tensor, settings: RandomWalkSettings) -> None:
        """Computes the transition matrix.

        Args:
            patch_tokens: float32 [rows, columns, feature_dim].
            settings: The `temperature`, and in `nearness` the peak of the spatial weight.
        """
        tokens = tf.reshape(patch_tokens, [-1, patch_tokens.shape[-1]])
        tokens = tf.math.l2_normalize(tokens, axis=-1)
        similarity = tf.matmul(tokens / settings.temperature, tokens, transpose_b=True)
        spatial_weights = _compute_spatial_weights(tf.shape(patch_tokens)[:2], settings.nearness)
        self._transitions = tf.nn.softmax(similarity + spatial_weights)

    def propagate(self, maps: tf.Tensor, steps: int) -> tf.Tensor:
        """Replaces each patch's value with the expected value at the end of a walk from it.

        Args:
            maps: float32 [n, rows, columns].
            steps: The length of the walk. 0 leaves the values unchanged.

        Returns:
            float32 [n, rows, columns].
        """
        values = tf.reshape(maps, [-1, tf.shape(self._transitions)[0]])
        for _ in range(steps):
            values = tf.matmul(values, self._transitions, transpose_b=True)
        return tf.reshape(values, tf.shape(maps))


def _compute_spatial_weights(grid_size: tf.Tensor, peak: float) -> tf.Tensor:
    """Returns a Gaussian of the distance between patches, [patches, patches], with diagonal 0."""
    sigma = _SPATIAL_SIGMA * tf.cast(tf.reduce_max(grid_size), tf.float32)
    row_weights = _build_gaussian_kernel(grid_size[0], sigma)
    column_weights = _build_gaussian_kernel(grid_size[1], sigma)
    # Broadcasting along a long last axis is much faster than along a short one.
    row_weights = tf.repeat(peak * row_weights, grid_size[1], axis=1)[:, None]
    column_weights = tf.tile(column_weights, [1, grid_size[0]])
    patch_count = tf.reduce_prod(grid_size)
    weights = tf.reshape(row_weights * column_weights, [patch_count, patch_count])
    return tf.linalg.set_diag(weights, tf.zeros([patch_count]))


def _build_gaussian_kernel(length: tf.Tensor, sigma: tf.Tensor) -> tf.Tensor:
    positions = tf.range(length, dtype=tf.float32) / sigma
    return tf.exp(-0.5 * tf.square(positions[:, None] - positions))
