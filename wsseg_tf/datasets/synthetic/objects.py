"""The object classes of synthetic scenes. The order of the random draws determines the images."""

from collections.abc import Callable

import numpy as np

from wsseg_tf.datasets.synthetic.primitives import (
    ELLIPSE_VERTEX_COUNT,
    Color,
    make_circle,
    make_ellipse,
    make_polygon,
    make_rectangle,
    rotate_polygon,
    sample_color,
)

# One object: filled polygons from back to front, with coordinates from about -1 to 1.
ColoredPolygons = list[tuple[np.ndarray, Color]]

_DARK = (35, 30, 40)
_LIGHT = (240, 238, 230)
_GLASS = (165, 215, 240)
_BEIGE = (228, 208, 170)


def _sample_fish(rng: np.random.Generator) -> ColoredPolygons:
    body_color = sample_color(rng)
    fin_color = sample_color(rng)
    half_height = rng.uniform(0.38, 0.58)
    stripe_positions = (-0.1, 0.15)[: rng.integers(3)]
    return [
        (make_polygon(-0.4, 0, -1, -0.5, -0.85, 0, -1, 0.5), fin_color),
        (make_polygon(-0.3, -half_height - 0.25, 0.5, 0.1 - half_height, -0.2, 0), fin_color),
        (make_ellipse(0.2, 0, 0.78, half_height), body_color),
        *((make_ellipse(x, 0, 0.06, half_height * 0.85), fin_color) for x in stripe_positions),
        (make_circle(0.65, -0.1, 0.12), _LIGHT),
        (make_circle(0.67, -0.1, 0.06), _DARK),
    ]


def _sample_flower(rng: np.random.Generator) -> ColoredPolygons:
    petal_count = int(rng.integers(5, 11))
    petal_color = sample_color(rng)
    petal = make_ellipse(0.52, 0, 0.45, 1.7 / petal_count)
    polygons = []
    for index in range(petal_count):
        shade = tuple(channel * rng.uniform(0.9, 1) for channel in petal_color)
        polygons.append((rotate_polygon(petal, 2 * np.pi * index / petal_count), shade))
    center = make_circle(0, 0, rng.uniform(0.2, 0.32))
    return [*polygons, (center, sample_color(rng))]


def _sample_house(rng: np.random.Generator) -> ColoredPolygons:
    half_width = rng.uniform(0.6, 0.85)
    roof_color = sample_color(rng)
    wall_color = sample_color(rng)
    roof_top = -rng.uniform(0.75, 1)
    window_corners = ((-0.48, 0), (0.24, 0), (0.24, 0.42))[: rng.integers(2, 4)]
    return [
        (make_rectangle(0.3, -0.85, 0.5, -0.3), _DARK),
        (make_rectangle(-half_width, -0.2, half_width, 0.9), wall_color),
        (make_polygon(-half_width - 0.15, -0.2, 0, roof_top, half_width + 0.15, -0.2), roof_color),
        (make_rectangle(-0.3, 0.38, 0.02, 0.9), _DARK),
        *((make_rectangle(x, y, x + 0.24, y + 0.26), _GLASS) for x, y in window_corners),
    ]


def _sample_mushroom(rng: np.random.Generator) -> ColoredPolygons:
    cap_height = rng.uniform(0.7, 0.95)
    top_radius = rng.uniform(0.2, 0.32)
    base_radius = top_radius + 0.1
    spots = [
        make_circle(x, rng.uniform(-0.45, -0.15), rng.uniform(0.07, 0.13))
        for x in np.linspace(-0.55, 0.55, rng.integers(3, 6))
    ]
    stalk = make_polygon(-top_radius, -0.1, top_radius, -0.1, base_radius, 0.9, -base_radius, 0.9)
    cap = make_ellipse(0, 0.05, 0.95, cap_height)[ELLIPSE_VERTEX_COUNT // 2 :]
    return [(stalk, _BEIGE), (cap, sample_color(rng)), *((spot, _LIGHT) for spot in spots)]


def _sample_truck(rng: np.random.Generator) -> ColoredPolygons:
    axle_positions = (-0.65, 0.62, -0.2)[: rng.integers(2, 4)]
    return [
        (make_rectangle(-1, -rng.uniform(0.35, 0.65), 0.32, 0.38), sample_color(rng)),
        (make_polygon(0.32, -0.3, 0.75, -0.3, 1, 0.05, 1, 0.38, 0.32, 0.38), sample_color(rng)),
        (make_polygon(0.45, -0.2, 0.7, -0.2, 0.87, 0.05, 0.45, 0.05), _GLASS),
        *((make_circle(x, 0.42, 0.22), _DARK) for x in axle_positions),
        *((make_circle(x, 0.42, 0.09), _LIGHT) for x in axle_positions),
    ]


# By class name, in the order of the labels from 1.
OBJECT_SAMPLERS: dict[str, Callable[[np.random.Generator], ColoredPolygons]] = {
    "fish": _sample_fish,
    "flower": _sample_flower,
    "house": _sample_house,
    "mushroom": _sample_mushroom,
    "truck": _sample_truck,
}
