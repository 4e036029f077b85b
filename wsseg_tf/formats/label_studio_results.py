"""The results in one Label Studio annotation: choices, and regions with their labels."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.formats.annotation_files import parse_class_name, parse_size
from wsseg_tf.formats.shapes import (
    Bitmap,
    Polygon,
    Shape,
    Size,
    compute_box_vertices,
    compute_ellipse_vertices,
    make_polygon,
    rotate_vertices,
)

_REGION_KEYS = ("rle", "points", "x", "imageDataURL", "vertices")
_GEOMETRY_KEYS = (*_REGION_KEYS, "y", "width", "height", "radiusX", "radiusY", "rotation")
_CHANNEL_COUNT = 4


def is_region(value: JsonObject) -> bool:
    """Returns whether a result's `value` refers to a region, not to the whole image."""
    return any(key in value for key in _REGION_KEYS)


def parse_choices(value: JsonObject) -> list[str]:
    """Returns the selected choices and taxonomy leaves in a result's `value`."""
    leaves = [_wrap_in_list(branch)[-1] for branch in value.get("taxonomy") or []]
    return [parse_class_name(name) for name in [*_wrap_in_list(value.get("choices")), *leaves]]


def parse_image_size(values: Sequence[JsonObject]) -> Size | None:
    """Returns the first image size that one of `values` states, if any."""
    sizes = (parse_size(v.get("original_height"), v.get("original_width")) for v in values)
    return next(filter(None, sizes), None)


def parse_regions(values: Sequence[JsonObject]) -> tuple[Shape, ...]:
    """Converts regions to shapes.

    Args:
        values: Each result's `value`, with `original_width` and `original_height`. A region has
            one per control, all with the same geometry. Its choices count only if it has no label.

    Returns:
        One shape per region and label.

    Raises:
        ValueError: If a region has no label, or its geometry is invalid.
        KeyError: If a field is missing.
    """
    values_by_region: dict[str, list[JsonObject]] = {}
    for value in filter(is_region, values):
        geometry_key = json.dumps([value.get(key) for key in _GEOMETRY_KEYS])
        values_by_region.setdefault(geometry_key, []).append(value)
    shapes = []
    for region_values in values_by_region.values():
        labels = [label for value in region_values for label in _parse_labels(value)]
        labels = labels or [choice for value in region_values for choice in parse_choices(value)]
        if not labels:
            raise ValueError("a region has no label")
        geometry = _parse_geometry(region_values[0])
        is_box = _is_rectangle(region_values[0])
        shapes += [Shape(label, geometry, is_box) for label in dict.fromkeys(labels)]
    return tuple(shapes)


def decode_brush(rle: bytes, size: Size) -> np.ndarray:
    """Decodes a brush region.

    Args:
        rle: RGBA samples in the bit stream of `@thi.ng/rle-pack`: a header, then runs that either
            repeat one sample or list several.
        size: The image's height and width.

    Returns:
        bool [height, width]: where alpha exceeds half its maximum, since edges are antialiased.

    Raises:
        ValueError: If `rle` is truncated, or is for another size.
    """
    stream = _BitStream(rle)
    sample_count = stream.read_integer(32)
    if sample_count != size[0] * size[1] * _CHANNEL_COUNT or stream.read_integer(5) + 1 != 8:
        raise ValueError(f"a brush's rle is not {size[1]} x {size[0]} pixels of 8-bit RGBA")
    length_bit_counts = [stream.read_integer(4) + 1 for _ in range(4)]
    samples = bytearray()
    while len(samples) < sample_count:
        is_repeated = stream.read_integer(1)
        run_length = stream.read_integer(length_bit_counts[stream.read_integer(2)]) + 1
        if is_repeated:
            samples += stream.read_integer(8).to_bytes() * run_length
        else:
            samples += stream.read_integer(8 * run_length).to_bytes(run_length)
    alpha = np.frombuffer(samples, np.uint8, sample_count).reshape(*size, _CHANNEL_COUNT)[..., -1]
    return np.asarray(alpha > alpha.max() // 2)


class _BitStream:
    """Reads unsigned integers of any width, most significant bit first."""

    def __init__(self, content: bytes) -> None:
        self._bits = f"{int.from_bytes(content):0{8 * len(content)}b}"
        self._offset = 0

    def read_integer(self, bit_count: int) -> int:
        start = self._offset
        self._offset += bit_count
        if self._offset > len(self._bits):
            raise ValueError("a brush's rle is truncated")
        return int(self._bits[start : self._offset], 2)


def _wrap_in_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _parse_labels(value: JsonObject) -> list[str]:
    """The key is `labels`, or the control's type, such as `polygonlabels`."""
    label_lists = (_wrap_in_list(value[key]) for key in value if key.endswith("labels"))
    return [parse_class_name(label) for labels in label_lists for label in labels]


def _is_rectangle(value: JsonObject) -> bool:
    return "x" in value and "height" in value and "radiusX" not in value


def _parse_geometry(value: JsonObject) -> Polygon | Bitmap | None:
    """Coordinates are percentages of the image's size. A rotation applies in pixel space."""
    size = parse_image_size([value])
    if "rle" in value:
        if size is None:
            raise ValueError("a brush has no original_width and original_height")
        return Bitmap(functools.partial(decode_brush, bytes(list(value["rle"])), size))
    if "points" in value:
        return make_polygon(np.array(value["points"], float) / 100, is_normalized=True)
    if "radiusX" not in value and not _is_rectangle(value):
        return None
    # The top left corner of a rectangle, or the center of an ellipse.
    pivot = np.array([value["x"], value["y"]], float)
    if "radiusX" in value:
        vertices = compute_ellipse_vertices(pivot, [value["radiusX"], value["radiusY"]])
    else:
        vertices = pivot + compute_box_vertices(0, 0, value["width"], value["height"])
    if degrees := float(value.get("rotation") or 0):
        if size is None:
            raise ValueError("a rotated region has no original_width and original_height")
        scale = np.array(size[::-1])
        vertices = rotate_vertices(vertices * scale, degrees, pivot * scale) / scale
    return Polygon(vertices / 100, is_normalized=True)
