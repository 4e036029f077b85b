"""From seeds to masks with GrabCut, as in Qi et al."""

import numpy as np

from wsseg_tf.config.vgg16 import GrabCutSettings
from wsseg_tf.methods.feedback.aggregation import Seed
from wsseg_tf.ops.grabcut import apply_grabcut


def refine_seeds_with_grabcut(
    image: np.ndarray, seeds: np.ndarray, settings: GrabCutSettings
) -> np.ndarray:
    """Runs GrabCut once per tag.

    Args:
        image: uint8 RGB [height, width, 3].
        seeds: `Seed`s [tags, height, width].
        settings: The iterations and the working size.

    Returns:
        `Seed`s of the same shape. A class without an object seed could be anywhere, so all of its
        pixels are ambiguous.
    """
    trimaps = np.full_like(seeds, Seed.AMBIGUOUS)
    for index, class_seeds in enumerate(seeds):
        foreground = class_seeds == Seed.OBJECT
        if foreground.any():
            is_object = apply_grabcut(image, foreground, class_seeds == Seed.BACKGROUND, settings)
            trimaps[index] = np.where(is_object, Seed.OBJECT, Seed.BACKGROUND)
    return trimaps
