"""What annotation tools record for one image, and the masks and boxes that follow from it."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.classes import (
    BACKGROUND,
    IGNORE_INDEX,
    build_class_index,
    deduplicate_classes,
    normalize_name,
)
from wsseg_tf.datasets.images import check_image
from wsseg_tf.datasets.records import ImageFile, MaskReader
from wsseg_tf.formats.annotation_files import translate_field_errors
from wsseg_tf.formats.shapes import Shape, Size, rasterize_shapes

# Names that are not classes: labelme's, and the one that `write_cvat` gives `IGNORE_INDEX`.
_RESERVED_LABELS = {
    BACKGROUND: 0,
    "_background_": 0,
    "__background__": 0,
    "__ignore__": IGNORE_INDEX,
    "(unlabelled)": IGNORE_INDEX,
}


@dataclasses.dataclass(frozen=True)
class ImageAnnotation:
    """One image's entry in an export.

    Attributes:
        paths: The paths that the image may have, most reliable first.
        tags: Image-level labels.
        shapes: The objects.
        size: The height and width that the export states, if it does.
        is_annotated: False if nobody has annotated the image yet.
        error: A message if the entry is invalid.
    """

    paths: tuple[str, ...]
    tags: tuple[str, ...] = ()
    shapes: tuple[Shape, ...] = ()
    size: Size | None = None
    is_annotated: bool = True
    error: str | None = None

    @property
    def class_names(self) -> tuple[str, ...]:
        """The distinct classes of the tags and the shapes."""
        names = dict.fromkeys([*self.tags, *(shape.class_name for shape in self.shapes)])
        return tuple(filter(is_class_name, names))

    def has_unlocated_object(self, classes: Set[str]) -> bool:
        """Returns whether the image has an object of unknown extent among normalized `classes`."""
        unlocated = set(map(normalize_name, self.tags))
        unlocated -= {normalize_name(shape.class_name) for shape in self.shapes}
        unlocated |= {normalize_name(s.class_name) for s in self.shapes if s.geometry is None}
        return not unlocated.isdisjoint(classes)


@dataclasses.dataclass(frozen=True)
class AnnotationSet:
    """The content of an export.

    Attributes:
        annotations: One entry per image.
        classes: The object classes that the export declares, if it does.
        notes: Warnings for the user.
        may_ignore_exif: Whether it is unspecified if the coordinates follow EXIF orientation.
    """

    annotations: Sequence[ImageAnnotation]
    classes: Sequence[str] = ()
    notes: Sequence[str] = ()
    may_ignore_exif: bool = False

    def collect_object_classes(self) -> tuple[str, ...]:
        """Returns the background, the declared classes, and those of the shapes with an extent."""
        shapes = (shape for annotation in self.annotations for shape in annotation.shapes)
        drawn = sorted({shape.class_name for shape in shapes if shape.geometry is not None})
        return deduplicate_classes(filter(is_class_name, [*self.classes, *drawn]))


def is_class_name(name: str) -> bool:
    """Returns whether a label names a foreground class, not the background or ignored pixels."""
    return normalize_name(name) not in _RESERVED_LABELS


def has_class_region(annotations: Iterable[ImageAnnotation]) -> bool:
    """Returns whether any shape has exactly the pixels of a foreground object."""
    shapes = (shape for annotation in annotations for shape in annotation.shapes)
    return any(shape.is_region and is_class_name(shape.class_name) for shape in shapes)


def build_label_index(classes: Sequence[str]) -> dict[str, int]:
    """Returns the label of each of `classes` and of each reserved name, by normalized name."""
    return build_class_index(classes) | _RESERVED_LABELS


def make_mask_reader(
    annotation: ImageAnnotation,
    image: ImageFile,
    label_index: Mapping[str, int],
    fill_label: int = 0,
) -> MaskReader:
    """Returns a function that rasterizes an image's shapes at its displayed size.

    Args:
        annotation: The shapes. The inside of a box gets `IGNORE_INDEX`.
        image: Their image. It is read once, on the first call.
        label_index: The result of `build_label_index`.
        fill_label: The label of the pixels outside all shapes.

    Returns:
        The function. It raises `DatasetError` if a shape is corrupt or the stated size is wrong.
    """
    read_size = functools.cache(functools.partial(_read_checked_size, image, annotation.size))
    return functools.partial(_read_mask, annotation, read_size, label_index, fill_label)


def read_boxes(annotation: ImageAnnotation, image: ImageFile) -> list[Box]:
    """Returns the bounding box of each object that has an extent.

    Raises:
        DatasetError: If a shape is corrupt, or the stated size is not the image's.
    """
    size = _read_checked_size(image, annotation.size)
    bounds_by_object = collections.defaultdict(list)
    with translate_field_errors(annotation.paths[0]):
        for index, shape in enumerate(annotation.shapes):
            if shape.geometry is not None and is_class_name(shape.class_name):
                bounds = shape.geometry.compute_bounds(size)
                if (bounds[2:] > bounds[:2]).all():
                    key = (shape.class_name, shape.difficult, shape.group or index)
                    bounds_by_object[key].append(bounds)
    boxes = []
    for (class_name, difficult, _), part_bounds in bounds_by_object.items():
        corners = np.reshape(part_bounds, (-1, 2))
        xyxy = (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
        boxes.append(Box(class_name, xyxy, difficult=difficult))
    return boxes


def check_stated_orientation(name: str, stated_size: Size, size: Size) -> None:
    """Raises `DatasetError` if `stated_size` is the transpose of the image's displayed `size`."""
    if stated_size != size and stated_size == size[::-1]:
        raise DatasetError(
            f"{name} is {size[1]} x {size[0]} as displayed, but its annotation states"
            f" {size[0]} x {size[1]}, which is probably its size before EXIF rotation.",
            hint="Remove the image's EXIF orientation, or annotate it as displayed.",
        )


def _read_checked_size(image: ImageFile, stated_size: Size | None) -> Size:
    size = check_image(image.read(), image.name)
    if stated_size is not None and stated_size != size:
        check_stated_orientation(image.name, stated_size, size)
        raise DatasetError(
            f"{image.name} is {size[1]} x {size[0]}, but its annotation states"
            f" {stated_size[1]} x {stated_size[0]}."
        )
    return size


def _read_mask(
    annotation: ImageAnnotation,
    read_size: Callable[[], Size],
    label_index: Mapping[str, int],
    fill_label: int,
) -> np.ndarray:
    size = read_size()
    geometries = []
    for shape in annotation.shapes:
        if shape.geometry is not None:
            label = label_index[normalize_name(shape.class_name)]
            if shape.is_box and is_class_name(shape.class_name):
                label = IGNORE_INDEX
            geometries.append((label, shape.geometry))
    with translate_field_errors(annotation.paths[0]):
        return rasterize_shapes(geometries, size, fill_label)
