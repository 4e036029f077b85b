"""labelme's JSON files, one per image. `voc.py` reads its VOC export."""

import base64
import functools
import math
import re
from pathlib import Path

import numpy as np

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.datasets.images import open_image
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.annotation_files import parse_class_name, parse_size, read_json
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.shapes import (
    Bitmap,
    Polygon,
    Shape,
    compute_box_vertices,
    compute_ellipse_vertices,
    make_polygon,
)
from wsseg_tf.formats.sidecars import SidecarType, list_sidecar_splits, read_sidecar_dataset

_SIDECAR = SidecarType(
    ".json", re.compile(r'\A\s*\{.*"(shapes"\s*:\s*\[|imageData"\s*:|imagePath"\s*:)', re.DOTALL)
)
_BOX_TYPES = ("rectangle", "oriented_rectangle", "rotation")
_TYPES_WITHOUT_EXTENT = ("point", "points", "line", "linestrip")
_IGNORE_FLAG = "__ignore__"


def read_labelme_annotations(path: Path) -> AnnotationSet:
    """Reads one JSON file, or all below a directory. The flags that are set are tags."""
    return AnnotationSet(_SIDECAR.read_annotations(path, _read_annotation))


def read_labelme(path: Path, options: ReadOptions) -> RawDataset:
    """Reads a dataset with `read_sidecar_dataset`, and raises as it does."""
    return read_sidecar_dataset(read_labelme_annotations(path), path, options)


FORMAT = DatasetFormat("labelme JSON", _SIDECAR.detect, read_labelme, list_sidecar_splits)


def _read_annotation(path: Path) -> ImageAnnotation:
    content = read_json(path)
    shapes = tuple(_parse_shape(entry, path) for entry in content["shapes"])
    flags = content.get("flags") or {}
    if invalid_flags := [name for name, value in flags.items() if value not in (True, False, None)]:
        raise ValueError(f"the flag '{invalid_flags[0]}' is not true or false")
    return ImageAnnotation(
        paths=(str(content.get("imagePath") or path.name),),
        tags=tuple(parse_class_name(name) for name, value in flags.items() if value),
        shapes=shapes,
        size=parse_size(content.get("imageHeight"), content.get("imageWidth")),
        is_annotated=not flags.get(_IGNORE_FLAG),
    )


def _parse_shape(entry: JsonObject, path: Path) -> Shape:
    shape_type = entry.get("shape_type") or "polygon"
    group_id = entry.get("group_id")
    return Shape(
        parse_class_name(entry["label"]),
        _parse_geometry(entry, shape_type, path),
        is_box=shape_type in _BOX_TYPES,
        group="" if group_id is None else str(group_id),
    )


def _parse_geometry(entry: JsonObject, shape_type: str, path: Path) -> Polygon | Bitmap | None:
    if shape_type in _TYPES_WITHOUT_EXTENT:
        return None
    points = np.array(entry["points"], float)
    if shape_type == "rectangle" and len(points) == 2:
        return Polygon(compute_box_vertices(*points.ravel()))
    if shape_type == "polygon" or shape_type in _BOX_TYPES:
        return make_polygon(points)
    if shape_type == "circle":
        center, point_on_circle = points
        return Polygon(compute_ellipse_vertices(center, math.dist(center, point_on_circle)))
    if shape_type == "mask":
        left, top = map(int, points[0])
        png = base64.b64decode(entry["mask"])
        return Bitmap(functools.partial(_decode_mask, png, path), top, left)
    raise ValueError(f"unknown shape_type '{shape_type}'")


def _decode_mask(png: bytes, path: Path) -> np.ndarray:
    with open_image(png, f"A mask in {path}") as image:
        return np.asarray(np.atleast_3d(np.asarray(image))[..., :3].any(axis=2))
