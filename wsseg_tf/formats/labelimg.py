"""PASCAL VOC's XML files, one per image, as labelImg saves them outside a VOC root."""

import re
from pathlib import Path
from xml.etree import ElementTree

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import XML_LIMIT
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.formats.annotation_files import parse_size, parse_xml
from wsseg_tf.formats.image_annotations import AnnotationSet, ImageAnnotation
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.shapes import Polygon, Shape, Size, compute_box_vertices
from wsseg_tf.formats.sidecars import SidecarType, list_sidecar_splits, read_sidecar_dataset

_SIDECAR = SidecarType(".xml", re.compile(r"\A(?:[^<]|<[?!])*+<(\w+:)?annotation[\s>/]", re.I))
_BOX_ELEMENTS = ("bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")


def read_voc_xml(path: Path) -> ImageAnnotation:
    """Reads one image's XML.

    Returns:
        One box per named top-level object. Its geometry is None if its `bndbox` is incomplete.

    Raises:
        DatasetError: If the file is missing, or is not VOC's XML.
        StorageError: If it exceeds its size limit.
    """
    try:
        root = parse_xml(XML_LIMIT.read(path), path)
    except FileNotFoundError as error:
        raise DatasetError(f"{path}: no such file.") from error
    elements = root.findall("object")
    if not elements and root.tag != "annotation":
        raise DatasetError(f"{path}: not VOC's XML, which starts with <annotation>.")
    shapes = tuple(shape for shape in map(_parse_object, elements) if shape.class_name)
    image_path = root.findtext("filename", "").strip() or path.name
    return ImageAnnotation((image_path,), shapes=shapes, size=_parse_image_size(root))


def read_labelimg_annotations(path: Path) -> AnnotationSet:
    """Reads one XML file, or all below a directory."""
    return AnnotationSet(_SIDECAR.read_annotations(path, read_voc_xml))


def read_labelimg(path: Path, options: ReadOptions) -> RawDataset:
    """Reads a dataset with `read_sidecar_dataset`, and raises as it does."""
    return read_sidecar_dataset(read_labelimg_annotations(path), path, options)


FORMAT = DatasetFormat("labelImg's VOC XML", _SIDECAR.detect, read_labelimg, list_sidecar_splits)


def _parse_object(element: ElementTree.Element) -> Shape:
    try:
        xmin, ymin, xmax, ymax = (float(element.findtext(name, "")) for name in _BOX_ELEMENTS)
        # VOC's pixel indices start at 1, and include the maximum.
        geometry = Polygon(compute_box_vertices(xmin - 1, ymin - 1, xmax, ymax))
    except ValueError:
        geometry = None
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Shape(element.findtext("name", "").strip(), geometry, is_box=True, difficult=difficult)


def _parse_image_size(root: ElementTree.Element) -> Size | None:
    try:
        return parse_size(root.findtext("size/height"), root.findtext("size/width"))
    except (ValueError, OverflowError):
        return None
