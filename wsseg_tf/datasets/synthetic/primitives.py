"""Polygons and colors. A polygon is a float [vertex_count, 2] array of x and y, with y down."""

import colorsys

import numpy as np

# Red, green and blue, from 0 to 255.
Color = tuple[float, ...]

ELLIPSE_VERTEX_COUNT = 48


def sample_color(rng: np.random.Generator, saturated: bool = True) -> Color:
    """Returns a color of a random hue, with a high saturation if `saturated` and else a low one."""
    saturation = rng.uniform(0.5, 0.95) if saturated else rng.uniform(0.05, 0.45)
    rgb = colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.5, 0.95))
    return tuple(255 * channel for channel in rgb)


def make_polygon(*coordinates: float) -> np.ndarray:
    """Returns the polygon of `coordinates`, which alternate between x and y."""
    return np.reshape(coordinates, (-1, 2))


def make_rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """Returns an axis-aligned rectangle as a polygon."""
    return make_polygon(left, top, right, top, right, bottom, left, bottom)


def make_ellipse(x: float, y: float, radius_x: float, radius_y: float) -> np.ndarray:
    """Returns an ellipse around (x, y) as a polygon. Its lower half comes first."""
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTEX_COUNT, endpoint=False)
    return np.stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)], axis=1)


def make_circle(x: float, y: float, radius: float) -> np.ndarray:
    """Returns a circle around (x, y) as a polygon."""
    return make_ellipse(x, y, radius, radius)


def rotate_polygon(polygon: np.ndarray, angle: float) -> np.ndarray:
    """Returns `polygon` rotated about the origin by `angle` radians."""
    cosine = np.cos(angle)
    sine = np.sin(angle)
    rotated: np.ndarray = polygon @ np.array([[cosine, sine], [-sine, cosine]])
    return rotated
