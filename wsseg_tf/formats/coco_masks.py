"""Rasterizes COCO's polygons and RLEs. They are validated first: pycocotools' C code does not."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pycocotools.mask

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.datasets.images import check_image_size

# In pixels. Rasterizing takes about 80 bytes per pixel of the perimeter.
_MAX_PERIMETER = 2_000_000
_MIN_COORDINATE_COUNT = 6  # Three vertices.
# Each character holds five bits of a run length. Those from P to o set the continuation bit.
_COMPRESSED_RUN = re.compile(r"[P-o]{0,6}[0-O]")
_COMPRESSED_COUNTS = re.compile(f"({_COMPRESSED_RUN.pattern})+")


def has_mask_data(segmentation: Any) -> bool:
    """Returns False for the placeholders that tools write beside a box or a tag, such as `[[]]`."""
    if isinstance(segmentation, dict) and "counts" in segmentation:
        counts = segmentation["counts"]
        # The first run is the background.
        if isinstance(counts, list):
            return len(counts) > 1
        return bool(counts) and not _COMPRESSED_RUN.fullmatch(str(counts))
    if isinstance(segmentation, list) and segmentation:
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        return any(
            isinstance(polygon, list) and len(polygon) >= _MIN_COORDINATE_COUNT
            for polygon in polygons
        )
    return bool(segmentation)


def rasterize_segmentations(
    image: JsonObject, segmentations: Sequence[tuple[int, Any]]
) -> np.ndarray:
    """Combines an image's instance segmentations into one semantic mask.

    Args:
        image: The image's entry, with `file_name`, `height` and `width`.
        segmentations: Each object's label and its `segmentation`: polygons, or a compressed or
            uncompressed RLE. Where objects overlap, the smaller one wins.

    Returns:
        uint8 [height, width].

    Raises:
        DatasetError: If the image is too large, or a segmentation is invalid.
    """
    name = image["file_name"]
    try:
        height = int(image["height"])
        width = int(image["width"])
        check_image_size(width, height, name)
        rles = [(label, _convert_to_rle(value, height, width)) for label, value in segmentations]
        rles.sort(key=lambda item: int(pycocotools.mask.area(item[1])), reverse=True)
        labels = np.zeros((height, width), np.uint8)
        for label, rle in rles:
            mask = pycocotools.mask.decode(rle) > 0
            if mask.sum() != pycocotools.mask.area(rle):
                raise ValueError("its runs do not fill the image")
            labels[mask] = label
    except (LookupError, ValueError, TypeError, OverflowError) as error:
        raise DatasetError(f"{name}: cannot draw its COCO mask ({error}).") from error
    return labels


def _convert_to_rle(segmentation: Any, height: int, width: int) -> Any:
    """Returns a compressed RLE, as pycocotools takes it."""
    if isinstance(segmentation, list):
        return _convert_polygons_to_rle(segmentation, height, width)
    size = [int(side) for side in segmentation["size"]]
    counts = segmentation["counts"]
    if size != [height, width]:
        raise ValueError(f"its runs are for a size of {size}, not {[height, width]}")
    if isinstance(counts, str):
        if not _COMPRESSED_COUNTS.fullmatch(counts):
            raise ValueError("its runs are corrupt")
        return {"size": size, "counts": counts}
    counts = [int(count) for count in counts]
    if min(counts) < 0 or sum(counts) != height * width:
        raise ValueError("its runs do not fill the image")
    return pycocotools.mask.frPyObjects({"size": size, "counts": counts}, height, width)


def _convert_polygons_to_rle(segmentation: list[Any], height: int, width: int) -> Any:
    if not isinstance(segmentation[0], list):  # Some tools write a single polygon unnested.
        segmentation = [segmentation]
    polygons = [
        _validate_polygon(coordinates)
        for coordinates in segmentation
        if len(coordinates) >= _MIN_COORDINATE_COUNT
    ]
    if not polygons:  # pycocotools needs at least one, and this one covers no pixel.
        polygons = [[0.0] * _MIN_COORDINATE_COUNT]
    return pycocotools.mask.merge(pycocotools.mask.frPyObjects(polygons, height, width))


def _validate_polygon(coordinates: list[Any]) -> list[float]:
    vertices = np.array(coordinates, float).reshape(-1, 2)
    # The L1 length of a path from the origin and back, which also bounds the coordinates.
    perimeter = np.abs(np.diff(vertices, axis=0, prepend=0, append=0)).sum()
    if np.isnan(perimeter) or perimeter > _MAX_PERIMETER:
        raise ValueError("a polygon is not finite, or lies far outside the image")
    return list(vertices.ravel())
