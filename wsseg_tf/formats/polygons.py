"""Converts a connected region to a single polygon, including its holes."""

import collections
import itertools
import math

import cv2
import numpy as np
import pycocotools.mask

from wsseg_tf.formats.regions import Region

_Point = tuple[int, int]

# The initial Douglas-Peucker tolerance is this fraction of the image's diagonal, or one pixel.
_TOLERANCE_FRACTION = 0.002
# In pixels. A lower tolerance removes hardly any vertex.
_MIN_TOLERANCE = 0.2
_MIN_IOU = 0.95


def trace_polygon(region: Region) -> np.ndarray:
    """Traces the boundary of a region, a quarter of a pixel inside its edge.

    So a single pixel has an area, and both ways of rasterizing the polygon reproduce the region:
    taking the pixels whose centers lie inside, as pycocotools does, and truncating the vertices to
    integers, as Ultralytics does.

    Args:
        region: An 8-connected region.

    Returns:
        float [vertex_count, 2], as x and y. The image's first pixel spans 0 to 1.
    """
    return _scale_to_pixels(_trace_path(region), region)


def simplify_polygon(region: Region, image_shape: tuple[int, ...]) -> np.ndarray:
    """Traces a region with few vertices.

    The tolerance is halved until the polygon has an IoU of at least 0.95 with the region. So a
    small or thin region keeps more detail, up to the result of `trace_polygon`.

    Args:
        region: An 8-connected region.
        image_shape: The height and width of its image.

    Returns:
        float [vertex_count, 2], as `trace_polygon` does.
    """
    path = _trace_path(region)
    region_rle = pycocotools.mask.encode(np.asfortranarray(region.mask, np.uint8))
    tolerance = max(1.0, _TOLERANCE_FRACTION * math.hypot(*image_shape))
    while tolerance >= _MIN_TOLERANCE:
        vertices = _simplify_path(path, 2 * tolerance)
        if len(vertices) >= 3:
            polygon = _scale_to_pixels(vertices, region)
            coordinates = (polygon - (region.left, region.top)).ravel().tolist()
            rles = pycocotools.mask.frPyObjects([coordinates], *region.mask.shape)
            if pycocotools.mask.iou(rles, [region_rle], [False]).item() >= _MIN_IOU:
                return polygon
        tolerance /= 2
    return _scale_to_pixels(path, region)


def _trace_path(region: Region) -> np.ndarray:
    """Returns int [vertex_count, 2], in half pixels from the corner of the bounding box."""
    upsampled = region.mask.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(upsampled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    # The contour with the topmost point is the outer one.
    outer, *holes = sorted(map(_roll_to_topmost_point, contours), key=lambda points: points[0][1])
    return _remove_collinear_points(np.array(_bridge_holes(outer, holes, upsampled)))


def _scale_to_pixels(path: np.ndarray, region: Region) -> np.ndarray:
    polygon: np.ndarray = (path + 0.5) / 2 + (region.left, region.top)
    return polygon


def _simplify_path(path: np.ndarray, tolerance: float) -> np.ndarray:
    """Applies Douglas-Peucker to a closed path.

    Points that it visits twice are kept. They include the ends of each bridge to a hole, which
    would otherwise open into a gap.
    """
    path = path.astype(np.int32)
    _, inverse, counts = np.unique(path, axis=0, return_inverse=True, return_counts=True)
    anchors = np.flatnonzero(counts[inverse.ravel()] > 1).tolist()
    if not anchors:
        return cv2.approxPolyDP(path, tolerance, closed=True).reshape(-1, 2)
    repeated_path = np.concatenate([path, path])
    chains = []
    for start, end in itertools.pairwise([*anchors, anchors[0] + len(path)]):
        # OpenCV would treat a chain with equal ends as closed, and move its start.
        middle = (start + end + 1) // 2
        is_loop = (repeated_path[start] == repeated_path[end]).all()
        for first, last in [(start, middle), (middle, end)] if is_loop else [(start, end)]:
            chain = cv2.approxPolyDP(repeated_path[first : last + 1], tolerance, closed=False)
            chains.append(chain.reshape(-1, 2)[:-1])
    return np.concatenate(chains)


def _roll_to_topmost_point(contour: np.ndarray) -> list[_Point]:
    """Returns the points of a closed contour, rolled so that a topmost one is first."""
    points = contour.reshape(-1, 2)
    return [(x, y) for x, y in np.roll(points, -points[:, 1].argmin(), axis=0).tolist()]


def _bridge_holes(outer: list[_Point], holes: list[list[_Point]], mask: np.ndarray) -> list[_Point]:
    """Joins each hole by a vertical bridge of zero width to the nearest contour above its top.

    That contour is the outer one or a higher hole's, so every hole is reached, and no bridge leaves
    `mask`.
    """
    hole_paths: dict[_Point, list[_Point]] = collections.defaultdict(list)
    for hole in holes:
        x, y = hole[0]
        outside_rows = np.flatnonzero(mask[:y, x] == 0)
        bridge_top = int(outside_rows[-1]) + 1 if outside_rows.size else 0
        bridge_start = (x, bridge_top)
        hole_paths[bridge_start] += [*hole, hole[0], bridge_start]
    path = []
    stack = outer[::-1]
    while stack:
        point = stack.pop()
        path.append(point)
        stack += reversed(hole_paths.pop(point, []))
    return path


def _remove_collinear_points(path: np.ndarray) -> np.ndarray:
    """Keeps the points at which a closed path of axis-aligned or diagonal steps turns."""
    directions = np.sign(np.roll(path, -1, axis=0) - path)
    vertices: np.ndarray = path[(directions != np.roll(directions, 1, axis=0)).any(axis=1)]
    return vertices
