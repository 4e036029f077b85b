"""Masks drawn over their images."""

import io

import cv2
import numpy as np
from PIL import Image

from wsseg_tf.datasets.images import decode_thumbnail

# Bright and distinct. The palette of the mask files is too dark to read on an image.
HIGHLIGHT_COLOR = (255, 45, 150)
FOREGROUND_COLOR = (0, 215, 255)

_OPACITY = 0.45
_SATURATION = 0.25
_THUMBNAIL_LONG_SIDE = 300
_JPEG_QUALITY = 78


def draw_overlay(
    image: np.ndarray, labels: np.ndarray, highlighted_label: int | None
) -> np.ndarray:
    """Blends a mask over a desaturated copy of an image, and outlines its regions.

    Args:
        image: uint8 [H, W, 3], RGB.
        labels: uint8 [mask_height, mask_width]. It is resized to the image.
        highlighted_label: The class to draw in `HIGHLIGHT_COLOR`, if any. All other foreground
            classes are drawn in `FOREGROUND_COLOR`.

    Returns:
        uint8 [H, W, 3], RGB.
    """
    height, width, _ = image.shape
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    # Desaturated, so that a pink or blue object is not mistaken for a mask.
    overlay: np.ndarray = (gray + _SATURATION * (image.astype(np.float32) - gray)).astype(np.uint8)
    labels = cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    if highlighted_label is None:
        highlighted_region = np.zeros((height, width), bool)
    else:
        highlighted_region = labels == highlighted_label
    _draw_region(overlay, (labels > 0) & ~highlighted_region, FOREGROUND_COLOR)
    _draw_region(overlay, highlighted_region, HIGHLIGHT_COLOR)
    return overlay


def encode_overlay_thumbnail(
    encoded_image: bytes, labels: np.ndarray, highlighted_label: int | None
) -> bytes:
    """Applies `draw_overlay` to a thumbnail of an image.

    Args:
        encoded_image: The content of an image file.
        labels: uint8 [H, W].
        highlighted_label: As for `draw_overlay`.

    Returns:
        A JPEG whose long side is at most 300 pixels.
    """
    thumbnail = decode_thumbnail(encoded_image, _THUMBNAIL_LONG_SIDE)
    overlay = draw_overlay(thumbnail, labels, highlighted_label)
    file = io.BytesIO()
    Image.fromarray(overlay).save(file, "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()


def _draw_region(image: np.ndarray, region: np.ndarray, color: tuple[int, int, int]) -> None:
    """Blends `color` into a boolean `region` of `image` in place, with an opaque outline."""
    image[region] = (1 - _OPACITY) * image[region] + _OPACITY * np.array(color)
    interior = cv2.erode(region.view(np.uint8), np.ones((3, 3)))
    image[region & (interior == 0)] = color
