"""The dense CRF of pydensecrf, which wraps Krähenbühl and Koltun's code. It cannot be exported."""

import functools

import numpy as np
import tensorflow as tf

from wsseg_tf.config.base import CrfSettings
from wsseg_tf.ops.dense_crf import PROBABILITY_EPSILON


def apply_reference_crf(
    probabilities: tf.Tensor, image: tf.Tensor, settings: CrfSettings
) -> tf.Tensor:
    """Runs the inference of `apply_dense_crf` in pydensecrf, through `tf.numpy_function`.

    Args:
        probabilities: float32 [labels, height, width].
        image: float32 [height, width, 3] in 0..255.
        settings: The kernels and the number of iterations.

    Returns:
        The marginals, float32 [labels, height, width].
    """
    run_inference = functools.partial(_run_pydensecrf, settings=settings)
    marginals = tf.numpy_function(run_inference, [probabilities, image], tf.float32, stateful=False)
    return tf.ensure_shape(marginals, probabilities.shape)


def _run_pydensecrf(
    probabilities: np.ndarray, image: np.ndarray, settings: CrfSettings
) -> np.ndarray:
    # An optional dependency. Recipe validation has checked that it is installed.
    from pydensecrf.densecrf import DenseCRF2D

    label_count, height, width = probabilities.shape
    long_side = max(height, width)
    crf = DenseCRF2D(width, height, label_count)
    crf.setUnaryEnergy(-np.log(probabilities.reshape(label_count, -1) + PROBABILITY_EPSILON))
    crf.addPairwiseGaussian(settings.smooth_reach * long_side, settings.smooth_weight)
    crf.addPairwiseBilateral(
        settings.colour_reach * long_side,
        settings.colour_sigma,
        image.round().astype(np.uint8),
        settings.colour_weight,
    )
    return np.array(crf.inference(settings.passes), np.float32).reshape(probabilities.shape)
