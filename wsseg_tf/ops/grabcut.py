"""GrabCut (Rother et al.), initialized from seeds."""

import cv2
import numpy as np

from wsseg_tf.config.vgg16 import GrabCutSettings

# OpenCV fits a mixture of five Gaussians to the foreground, and another to the background.
_MIN_PIXEL_COUNT = 5
_MIXTURE_PARAMETER_COUNT = 65


def apply_grabcut(
    image: np.ndarray,
    foreground_seeds: np.ndarray,
    background_seeds: np.ndarray,
    settings: GrabCutSettings,
) -> np.ndarray:
    """Assigns the unseeded pixels to the foreground or the background, by color and edges.

    Args:
        image: uint8 [height, width, 3].
        foreground_seeds: bool [height, width], the pixels that are fixed as foreground.
        background_seeds: bool [height, width], the pixels that are fixed as background.
        settings: The working resolution and the number of iterations.

    Returns:
        The foreground mask, bool [height, width].
    """
    height, width = image.shape[:2]
    scale = min(settings.long_side / max(height, width), 1)
    working_size = (max(round(width * scale), 1), max(round(height * scale), 1))
    trimap = np.select(
        [foreground_seeds, background_seeds], [cv2.GC_FGD, cv2.GC_BGD], cv2.GC_PR_FGD
    )
    labels = cv2.resize(
        trimap.astype(np.uint8), working_size, interpolation=cv2.INTER_NEAREST_EXACT
    )
    if _MIN_PIXEL_COUNT <= (labels == cv2.GC_BGD).sum() <= labels.size - _MIN_PIXEL_COUNT:
        cv2.setRNGSeed(0)
        background_model = np.zeros((1, _MIXTURE_PARAMETER_COUNT))
        foreground_model = np.zeros((1, _MIXTURE_PARAMETER_COUNT))
        cv2.grabCut(
            cv2.resize(image, working_size, interpolation=cv2.INTER_AREA),
            labels,
            (0, 0, 0, 0),
            background_model,
            foreground_model,
            settings.passes,
            cv2.GC_INIT_WITH_MASK,
        )
    foreground = np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)
    is_foreground = cv2.resize(foreground, (width, height)) > 0.5
    mask: np.ndarray = foreground_seeds | (~background_seeds & is_foreground)
    return mask
