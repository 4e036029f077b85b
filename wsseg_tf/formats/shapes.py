"""The shapes that annotation tools draw, and their rasterization.

Coordinates are continuous: the first pixel spans 0 to 1. A polygon covers the pixels whose centers
lie inside it.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

# Height and width, in pixels.
Size = tuple[int, int]

_ELLIPSE_VERTEX_COUNT = 256
_MAX_COORDINATE = 1e9


class Crop(NamedTuple):
    """`mask`, bool [height, width], whose first pixel is at `top` and `left` in the image."""

    top: int
    left: int
    mask: np.ndarray


@dataclasses.dataclass(frozen=True)
class Polygon:
    """A polygon that is filled by the even-odd rule.

    Attributes:
        vertices: float [vertex_count, 2], as x and y.
        is_normalized: Whether they are fractions of the image's width and height, not pixels.

    Raises:
        ValueError: If there is no vertex, or a coordinate is not finite.
    """

    vertices: np.ndarray
    is_normalized: bool = False

    def __post_init__(self) -> None:
        if self.vertices.shape[1:] != (2,) or not self.vertices.size:
            raise ValueError("a shape needs points with an x and a y coordinate")
        if not (np.abs(self.vertices) < _MAX_COORDINATE).all():
            raise ValueError("a coordinate is not finite, or lies far outside the image")

    def compute_bounds(self, size: Size) -> np.ndarray:
        """Returns left, top, right and bottom, in pixels of an image of `size`."""
        vertices = self._scale_vertices(size)
        return np.concatenate([vertices.min(axis=0), vertices.max(axis=0)])

    def rasterize(self, size: Size) -> Crop:
        """Returns the covered pixels of an image of `size`."""
        starts = self._scale_vertices(size)
        # For each coordinate, the first column or row whose center is not before it.
        indices = np.ceil(starts - 0.5).clip(0, size[::-1]).astype(np.intp)
        left, top = indices.min(axis=0).tolist()
        right, bottom = indices.max(axis=0).tolist()
        rows, x_values = _find_row_crossings(starts, indices[:, 1])
        columns = np.ceil(x_values - 0.5).clip(left, right).astype(np.intp)
        toggles = np.zeros((bottom - top, right - left + 1), bool)
        np.logical_xor.at(toggles, (rows - top, columns - left), True)
        return Crop(top, left, np.logical_xor.accumulate(toggles, axis=1)[:, :-1])

    def _scale_vertices(self, size: Size) -> np.ndarray:
        return self.vertices * size[::-1] if self.is_normalized else self.vertices


@dataclasses.dataclass(frozen=True)
class Bitmap:
    """A binary mask at `top` and `left`. `decode` returns bool [height, width] on demand."""

    decode: Callable[[], np.ndarray]
    top: int = 0
    left: int = 0

    def compute_bounds(self, size: Size) -> np.ndarray:
        """Returns left, top, right and bottom, in pixels of an image of `size`."""
        top, left, mask = self.rasterize(size)
        return np.array([left, top, left + mask.shape[1], top + mask.shape[0]], float)

    def rasterize(self, size: Size) -> Crop:
        """Returns the covered pixels of an image of `size`, cropped to their bounding box."""
        top = max(self.top, 0)
        left = max(self.left, 0)
        mask = self.decode()[top - self.top :, left - self.left :]
        mask = mask[: max(size[0] - top, 0), : max(size[1] - left, 0)]
        if not mask.any():
            return Crop(0, 0, np.zeros((0, 0), bool))
        first_row, last_row = np.flatnonzero(mask.any(axis=1))[[0, -1]].tolist()
        first_column, last_column = np.flatnonzero(mask.any(axis=0))[[0, -1]].tolist()
        cropped = mask[first_row : last_row + 1, first_column : last_column + 1].copy()
        return Crop(top + first_row, left + first_column, cropped)


@dataclasses.dataclass(frozen=True)
class Shape:
    """One annotated object, or one part of it.

    Attributes:
        class_name: The object's class.
        geometry: None if the object's extent is unknown, as for a point or a line.
        is_box: Whether `geometry` only encloses the object.
        group: Shapes of one class with the same non-empty group are parts of one object.
        difficult: Whether evaluation ignores the object's box.
    """

    class_name: str
    geometry: Polygon | Bitmap | None
    is_box: bool = False
    group: str = ""
    difficult: bool = False

    @property
    def is_region(self) -> bool:
        """Whether `geometry` has exactly the object's pixels."""
        return self.geometry is not None and not self.is_box


def make_polygon(points: npt.ArrayLike, is_normalized: bool = False) -> Polygon | None:
    """Returns the polygon of the x and y pairs `points`, or None if they are fewer than three."""
    polygon = Polygon(np.array(points, float), is_normalized)
    return polygon if len(polygon.vertices) >= 3 else None


def compute_box_vertices(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """Returns the four corners, float [4, 2], starting at `left` and `top`."""
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def compute_ellipse_vertices(center: npt.ArrayLike, radii: npt.ArrayLike) -> np.ndarray:
    """Returns float [vertex_count, 2]. The radial error is below 0.01% of the larger radius."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTEX_COUNT, endpoint=False)
    unit_circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.asarray(unit_circle * np.array(radii, float) + np.array(center, float))


def rotate_vertices(vertices: np.ndarray, degrees: float, pivot: np.ndarray) -> np.ndarray:
    """Returns `vertices` rotated about `pivot`, clockwise on the screen."""
    if not degrees:
        return vertices
    cosine = np.cos(np.radians(degrees))
    sine = np.sin(np.radians(degrees))
    return np.asarray((vertices - pivot) @ np.array([[cosine, sine], [-sine, cosine]]) + pivot)


def rasterize_shapes(
    geometries: Iterable[tuple[int, Polygon | Bitmap]], size: Size, fill_label: int = 0
) -> np.ndarray:
    """Combines shapes into one semantic mask.

    Args:
        geometries: Each shape's label and geometry. Where they overlap, the smaller is in front.
        size: The image's height and width.
        fill_label: The label of the pixels outside all shapes.

    Returns:
        uint8 [height, width].
    """
    crops = [(label, geometry.rasterize(size)) for label, geometry in geometries]
    crops.sort(key=lambda item: np.count_nonzero(item[1].mask), reverse=True)
    labels = np.full(size, fill_label, np.uint8)
    for label, (top, left, mask) in crops:
        labels[top : top + mask.shape[0], left : left + mask.shape[1]][mask] = label
    return labels


def _find_row_crossings(
    starts: np.ndarray, start_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the row and the x of each crossing of a polygon's edge with a row's center line."""
    end_rows = np.roll(start_rows, -1)
    row_counts = np.abs(end_rows - start_rows)
    edges = np.repeat(np.arange(len(starts)), row_counts)
    row_offsets = np.arange(len(edges)) - (row_counts.cumsum() - row_counts)[edges]
    rows = np.minimum(start_rows, end_rows)[edges] + row_offsets
    start_x, start_y = starts[edges].T
    step_x, step_y = (np.roll(starts, -1, axis=0) - starts)[edges].T
    return rows, start_x + (rows + 0.5 - start_y) * step_x / step_y
