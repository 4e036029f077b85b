"""From a head's coarse probabilities to labels at the size of the image."""

import tensorflow as tf

from wsseg_tf.config.base import CrfSettings
from wsseg_tf.ops.dense_crf import apply_dense_crf
from wsseg_tf.ops.reference_crf import apply_reference_crf
from wsseg_tf.ops.resizing import compute_scaled_size, resize_image, resize_maps
from wsseg_tf.ops.upsampling import upsample_argmax

_CRF_ENGINES = {"tensorflow": apply_dense_crf, "pydensecrf": apply_reference_crf}


def refine_probabilities(
    probabilities: tf.Tensor, image: tf.Tensor, settings: CrfSettings
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs the dense CRF on the probable labels at a working size, and upsamples the result.

    Args:
        probabilities: float32 [labels, rows, columns].
        image: uint8 RGB [height, width, 3].
        settings: The CRF. With 0 `passes`, the probabilities are only upsampled.

    Returns:
        The label of each pixel, uint8 [height, width], and its probability, float32 likewise.
    """
    max_probabilities = tf.reduce_max(probabilities, axis=[1, 2])
    threshold = tf.minimum(settings.least_peak, tf.reduce_max(max_probabilities))
    candidate_labels = tf.where(max_probabilities >= threshold)[:, 0]
    candidate_maps = tf.gather(probabilities, candidate_labels)
    image_size = tf.shape(image)[:2]

    def apply_crf() -> tf.Tensor:
        size = compute_scaled_size(image, tf.minimum(settings.long_side, tf.reduce_max(image_size)))
        apply_engine = _CRF_ENGINES[settings.engine]
        return apply_engine(resize_maps(candidate_maps, size), resize_image(image, size), settings)

    refined_maps = candidate_maps
    if settings.passes:
        refined_maps = tf.cond(tf.size(candidate_labels) > 1, apply_crf, lambda: candidate_maps)
    return upsample_argmax(refined_maps, tf.cast(candidate_labels, tf.uint8), image_size)
