"""Renders one scene. Color, size, position and background are independent of an object's class."""

import cv2
import numpy as np

from wsseg_tf.datasets.synthetic.objects import OBJECT_SAMPLERS
from wsseg_tf.datasets.synthetic.primitives import make_ellipse, rotate_polygon, sample_color

_IMAGE_SIZES = ((288, 384), (256, 384), (384, 288), (352, 352))
# Entry n is the probability of a scene with n objects.
_OBJECT_COUNT_PROBABILITIES = (0.08, 0.47, 0.35, 0.1)
_CANDIDATE_CENTER_COUNT = 4


def render_scene(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Renders up to three random objects on a random background.

    Args:
        rng: The only source of randomness.

    Returns:
        The image, uint8 [height, width, 3], and its mask, uint8 [height, width]. The labels count
        the classes of `OBJECT_SAMPLERS` from 1.
    """
    size = _IMAGE_SIZES[rng.integers(len(_IMAGE_SIZES))]
    image = _render_background(size, rng)
    labels = np.zeros(size, np.uint8)
    object_count = rng.choice(len(_OBJECT_COUNT_PROBABILITIES), p=_OBJECT_COUNT_PROBABILITIES)
    for _ in range(object_count):
        _draw_object(image, labels, object_count, rng)
    illumination = 1 + 0.1 * _sample_smooth_noise(size, 4, rng)
    noisy_image = image * illumination[..., None] + rng.normal(0, 2, image.shape)
    return noisy_image.clip(0, 255).astype(np.uint8), labels


def _draw_object(
    image: np.ndarray, labels: np.ndarray, object_count: int, rng: np.random.Generator
) -> None:
    """Draws into `image` and `labels` in place. Objects shrink as `object_count` grows."""
    class_index = int(rng.integers(len(OBJECT_SAMPLERS)))
    radius = min(labels.shape) * rng.uniform(0.2, 0.42) / object_count**0.25
    center = _sample_center(labels, 0.8 * radius, rng)
    scale = radius * np.array([rng.choice([-1, 1]), rng.uniform(0.85, 1.15)])
    angle = rng.normal(0, 0.25)
    sample_object = list(OBJECT_SAMPLERS.values())[class_index]
    for polygon, color in sample_object(rng):
        vertices = (rotate_polygon(polygon * scale, angle) + center).round().astype(np.int32)
        cv2.fillPoly(image, [vertices], color, cv2.LINE_AA)
        cv2.fillPoly(labels, [vertices], (class_index + 1,))


def _sample_center(labels: np.ndarray, margin: float, rng: np.random.Generator) -> np.ndarray:
    """Returns an x and y at least `margin` inside the image, preferably on the background."""
    upper_bounds = np.array(labels.shape[::-1]) - margin
    candidates = rng.uniform(margin, upper_bounds, (_CANDIDATE_CENTER_COUNT, 2))
    for x, y in candidates:
        if labels[int(y), int(x)] == 0:
            return np.array([x, y])
    return np.asarray(candidates[0])


def _render_background(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Renders textured sky and ground, with small ellipses as distractors of no class."""
    height, width = size
    sky = _sample_texture(size, rng)
    ground = _sample_texture(size, rng)
    horizon = height * (rng.uniform(0.25, 0.85) + 0.05 * _sample_smooth_noise(size, 5, rng)[0])
    is_sky = np.arange(height)[:, None] < horizon
    image: np.ndarray = np.where(is_sky[..., None], sky, ground).clip(0, 255).astype(np.uint8)
    for _ in range(rng.integers(8)):
        x, y = rng.uniform(0, (width, height))
        radius_x, radius_y = rng.uniform(3, 14, 2)
        distractor = make_ellipse(x, y, radius_x, radius_y).astype(np.int32)
        cv2.fillPoly(image, [distractor], sample_color(rng, saturated=False), cv2.LINE_AA)
    return image


def _sample_texture(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Returns a desaturated color with smooth noise: float [height, width, 3]."""
    color = np.array(sample_color(rng, saturated=False))
    amplitude = rng.uniform(3, 14)
    noise = _sample_smooth_noise(size, int(rng.integers(5, 60)), rng)
    return np.asarray(color + amplitude * noise[..., None])


def _sample_smooth_noise(
    size: tuple[int, int], grid_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns a square grid of Gaussian noise, upsampled bicubically to float [height, width]."""
    grid = rng.normal(size=(grid_size, grid_size))
    return cv2.resize(grid, size[::-1], interpolation=cv2.INTER_CUBIC)
