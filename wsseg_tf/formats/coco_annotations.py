"""Reads COCO JSON as annotations alone, for images that another dataset provides."""

import collections
import functools
from pathlib import Path
from typing import Any

import numpy as np

from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.formats.annotation_files import (
    parse_class_name,
    parse_size,
    read_json,
    translate_field_errors,
)
from wsseg_tf.formats.coco_layout import find_coco_file, list_coco_splits
from wsseg_tf.formats.coco_masks import has_mask_data, rasterize_segmentations
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.shapes import Bitmap, Polygon, Shape, compute_box_vertices


def read_coco_annotations(path: Path) -> AnnotationSet:
    """Reads the annotations of all splits of a path that `is_coco_dataset` accepts.

    Raises:
        DatasetError: If a file is not valid COCO JSON.
        StorageError: If it exceeds its size limit.
    """
    annotations = []
    classes: list[str] = []
    for split in list_coco_splits(path) or [""]:
        file_path = find_coco_file(path, split or None)
        content = read_json(file_path)
        with translate_field_errors(file_path):
            class_names = {
                _parse_id(category["id"]): parse_class_name(category["name"])
                for category in content["categories"]
            }
            annotations += _parse_images(content, class_names, f"{split}/" if split else "")
        classes += class_names.values()
    return AnnotationSet(annotations, classes, may_ignore_exif=True)


def _parse_images(
    content: JsonObject, class_names: dict[str, str], prefix: str
) -> list[ImageAnnotation]:
    objects_by_image = collections.defaultdict(list)
    for entry in content.get("annotations", ()):
        objects_by_image[_parse_id(entry["image_id"])].append(entry)
    images: dict[str, JsonObject] = {}
    for image in content["images"]:
        if images.setdefault(_parse_id(image["id"]), image) != image:
            raise ValueError(f"two images have the id {image['id']}")
    annotations = []
    for image_id, image in images.items():
        shapes = tuple(
            _parse_shape(entry, class_names[_parse_id(entry["category_id"])], image)
            for entry in objects_by_image[image_id]
        )
        size = parse_size(image.get("height"), image.get("width"))
        annotations.append(ImageAnnotation((f"{prefix}{image['file_name']}",), (), shapes, size))
    return annotations


def _parse_shape(entry: JsonObject, class_name: str, image: JsonObject) -> Shape:
    segmentation = entry.get("segmentation")
    if has_mask_data(segmentation):
        return Shape(class_name, Bitmap(functools.partial(_decode_mask, segmentation, image)))
    if not entry.get("bbox"):
        return Shape(class_name, None)
    left, top, width, height = map(float, entry["bbox"])
    vertices = compute_box_vertices(left, top, left + width, top + height)
    return Shape(class_name, Polygon(vertices), is_box=True)


def _decode_mask(segmentation: Any, image: JsonObject) -> np.ndarray:
    return rasterize_segmentations(image, [(1, segmentation)]) > 0


def _parse_id(value: object) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    return str(value).removesuffix(".0")
