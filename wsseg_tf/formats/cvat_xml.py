"""CVAT's "CVAT for images 1.1" format: one `annotations.xml` for all images."""

import collections
import dataclasses
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.limits import SizeLimit
from wsseg_tf.datasets.images import check_image_size
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.annotated_dataset import read_listed_images
from wsseg_tf.formats.annotation_files import (
    list_visible_entries,
    match_header,
    parse_class_name,
    parse_size,
    parse_xml,
    translate_field_errors,
)
from wsseg_tf.formats.annotation_paths import select_split
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.shapes import (
    Bitmap,
    Polygon,
    Shape,
    compute_box_vertices,
    compute_ellipse_vertices,
    make_polygon,
    rotate_vertices,
)

ANNOTATIONS_FILE = "annotations.xml"

_LIMIT = SizeLimit("CVAT's XML", 500)
_HEADER = re.compile(
    r"\A(?:[^<]|<[?!])*+<(\w+:)?annotations[\s>].*<(\w+:)?(version|meta|image|track)[\s>]",
    re.DOTALL,
)
_TYPES_WITHOUT_EXTENT = ("points", "polyline", "skeleton", "cuboid")


def is_cvat_xml(path: Path) -> bool:
    """Returns whether `path` is CVAT's XML, or a directory with an `annotations.xml` that is."""
    return match_header(_find_xml_file(path), ".xml", _HEADER)


def list_cvat_subsets(path: Path) -> list[str]:
    """Returns the subsets of a project's export. A task's export has none."""
    return sorted(filter(None, _read_subsets(path)))


def parse_cvat_annotations(content: bytes, path: Path) -> AnnotationSet:
    """Parses the annotations of all subsets in `content`, the bytes of the XML file `path`.

    Raises:
        DatasetError: If it is not valid XML, or is an export for video.
    """
    subsets = _parse_subsets(content, path).values()
    return AnnotationSet([annotation for subset in subsets for annotation in subset])


def read_cvat_annotations(path: Path) -> AnnotationSet:
    """Applies `parse_cvat_annotations` to a path that `is_cvat_xml` accepts."""
    xml_path = _find_xml_file(path)
    return parse_cvat_annotations(_LIMIT.read(xml_path), xml_path)


def read_cvat_xml(path: Path, options: ReadOptions) -> RawDataset:
    """Reads one subset. An image's tags are the labels of its tags and of its shapes.

    Args:
        path: A path that `is_cvat_xml` accepts. The images are in or below the XML's directory.
        options: The subset as `split`, and another image root.

    Returns:
        The images, with their ground-truth masks and boxes.

    Raises:
        DatasetError: If the XML is invalid, or there are no images.
        ParameterError: If `options.split` does not select one subset.
    """
    subsets = _read_subsets(path)
    subset = select_split(path, list(filter(None, subsets)), options.split) or ""
    annotations = subsets[subset]
    root = options.image_root or _find_xml_file(path).parent
    if subset and (root / "images" / subset) in list_visible_entries(root / "images"):
        root = root / "images" / subset
    dataset = read_listed_images(AnnotationSet(annotations), root, options.needs_tags)
    empty_count = sum(not image.tags for image in dataset.images)
    if not empty_count or not options.needs_tags:
        return dataset
    note = (
        f"{empty_count} of the images have no tag or shape, and count as examples of no class."
        " CVAT exports an image that nobody has annotated in the same way."
    )
    return dataclasses.replace(dataset, notes=(*dataset.notes, note))


FORMAT = DatasetFormat("CVAT's XML", is_cvat_xml, read_cvat_xml, list_cvat_subsets)


def _find_xml_file(path: Path) -> Path:
    return path / ANNOTATIONS_FILE if path.is_dir() else path


def _read_subsets(path: Path) -> dict[str, list[ImageAnnotation]]:
    xml_path = _find_xml_file(path)
    return _parse_subsets(_LIMIT.read(xml_path), xml_path)


def _parse_subsets(content: bytes, path: Path) -> dict[str, list[ImageAnnotation]]:
    """Returns the annotations by subset. That of a task's export is the empty string."""
    root = parse_xml(content, path)
    if root.find("track") is not None or root.find("image") is None:
        raise DatasetError(
            f"{path} has tracks, or no <image> elements.",
            hint="Export it as 'CVAT for images 1.1'.",
        )
    subsets = collections.defaultdict(list)
    for element in root.findall("image"):
        subsets[element.get("subset", "")].append(_parse_image(element, path))
    if len(subsets) > 1 and "" in subsets:
        subsets["default"] += subsets.pop("")
    return dict(subsets)


def _parse_image(element: ElementTree.Element, path: Path) -> ImageAnnotation:
    name = element.get("name", "")
    subset = element.get("subset")
    paths = (f"{subset}/{name}", name) if subset else (name,)
    children = [child for child in element if child.get("outside") != "1"]
    try:
        with translate_field_errors(f"{path.name}, image '{name}'"):
            tags = tuple(parse_class_name(c.attrib["label"]) for c in children if c.tag == "tag")
            shapes = tuple(_parse_shape(child) for child in children if child.tag != "tag")
            size = parse_size(element.get("height"), element.get("width"))
    except UserError as error:
        return ImageAnnotation(paths, error=str(error))
    return ImageAnnotation(paths, tags, shapes, size)


def _parse_shape(element: ElementTree.Element) -> Shape:
    group_id = element.get("group_id", "0")
    return Shape(
        parse_class_name(element.attrib["label"]),
        _parse_geometry(element.tag, element.attrib),
        is_box=element.tag == "box",
        group="" if group_id == "0" else group_id,
    )


def _parse_geometry(shape_type: str, attributes: Mapping[str, str]) -> Polygon | Bitmap | None:
    if shape_type in _TYPES_WITHOUT_EXTENT:
        return None
    if shape_type == "polygon":
        return make_polygon([point.split(",") for point in attributes["points"].split(";")])
    if shape_type == "mask":
        top, left, height, width = (int(attributes[k]) for k in ("top", "left", "height", "width"))
        check_image_size(width, height, "A mask")
        return Bitmap(functools.partial(_decode_runs, attributes["rle"], height, width), top, left)
    if shape_type == "box":
        corners = (float(attributes[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
        vertices = compute_box_vertices(*corners)
    elif shape_type == "ellipse":
        center = [attributes["cx"], attributes["cy"]]
        vertices = compute_ellipse_vertices(center, [attributes["rx"], attributes["ry"]])
    else:
        raise ValueError(f"unknown shape <{shape_type}>")
    degrees = float(attributes.get("rotation", 0))
    return Polygon(rotate_vertices(vertices, degrees, pivot=vertices.mean(axis=0)))


def _decode_runs(rle: str, height: int, width: int) -> np.ndarray:
    """The runs are in row-major order, and alternate, starting with the background."""
    run_lengths = [int(value) for value in rle.split(",")]
    if min(run_lengths) < 0 or sum(run_lengths) != height * width:
        raise ValueError(f"a mask's rle does not fill its {width} x {height} pixels")
    run_values = np.arange(len(run_lengths)) % 2 == 1
    return np.repeat(run_values, run_lengths).reshape(height, width)
