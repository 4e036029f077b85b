import numpy as np
import scipy.ndimage

from tests.support.images import draw_squares
from wsseg_tf.config.vgg16 import GrabCutSettings
from wsseg_tf.ops.grabcut import apply_grabcut

SETTINGS = GrabCutSettings(passes=1, long_side=140)


def test_unseeded_pixels_are_assigned_by_color():
    image, labels = draw_squares(0, ["red"])
    square = labels > 0
    foreground_seeds = scipy.ndimage.binary_erosion(square, iterations=5)
    background_seeds = ~scipy.ndimage.binary_dilation(square, iterations=5)
    mask = apply_grabcut(image, foreground_seeds, background_seeds, SETTINGS)
    assert (mask == square).mean() > 0.99


def test_unseeded_pixels_are_foreground_without_background_seeds():
    image, labels = draw_squares(0, ["red"])
    assert apply_grabcut(image, labels > 0, np.zeros(labels.shape, bool), SETTINGS).all()
