"""Turns the shapes in an annotation tool's export into masks for the images of another dataset."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from wsseg_tf.core.errors import DatasetError, format_error_list
from wsseg_tf.datasets.classes import IGNORE_INDEX, check_class_count, normalize_name
from wsseg_tf.datasets.records import ImageFile, MaskSet
from wsseg_tf.formats import coco, cvat_xml, label_studio, labelimg, labelme
from wsseg_tf.formats.annotated_dataset import pair_annotations
from wsseg_tf.formats.annotation_paths import find_split_directory
from wsseg_tf.formats.coco_annotations import read_coco_annotations
from wsseg_tf.formats.coco_orientation import check_orientations
from wsseg_tf.formats.image_annotations import (
    AnnotationSet,
    ImageAnnotation,
    build_label_index,
    has_class_region,
    make_mask_reader,
)
from wsseg_tf.formats.yolo import reader as yolo

_log = logging.getLogger(__name__)


class _ExportFormat(NamedTuple):
    detect: Callable[[Path], bool]
    read_annotations: Callable[[Path], AnnotationSet]


# In order of precedence. labelImg is last, since it has no masks.
_EXPORT_FORMATS = (
    _ExportFormat(cvat_xml.FORMAT.detect, cvat_xml.read_cvat_annotations),
    _ExportFormat(label_studio.FORMAT.detect, label_studio.read_label_studio_annotations),
    _ExportFormat(coco.FORMAT.detect, read_coco_annotations),
    _ExportFormat(yolo.FORMAT.detect, yolo.read_yolo_annotations),
    _ExportFormat(labelme.FORMAT.detect, labelme.read_labelme_annotations),
    _ExportFormat(labelimg.FORMAT.detect, labelimg.read_labelimg_annotations),
)


def read_export(path: Path) -> AnnotationSet | None:
    """Returns the annotations at `path`, or None if it is in no format that has shapes.

    Raises:
        DatasetError: If the export is invalid.
    """
    for export_format in _EXPORT_FORMATS:
        if export_format.detect(path):
            return export_format.read_annotations(path)
    return None


def match_shape_masks(
    export: AnnotationSet, path: Path, images: Sequence[ImageFile]
) -> tuple[MaskSet, list[str]]:
    """Matches annotations to images by name, and rasterizes them on demand.

    The inside of a box is unlabeled. So is everything outside the shapes, if the image has an
    object that is only tagged or marked by a point or a line. An image that has tags but no shape
    gets no mask. Warnings are logged.

    Args:
        export: The annotations. Their own image files need not exist.
        path: Their location, for error messages.
        images: The images that they may belong to.

    Returns:
        The masks by image name, and one message per annotation with shapes that matches no image.
        If the export has splits, those in which no annotation matches are not reported.

    Raises:
        DatasetError: If an annotation is invalid, none has more than a box, or there are too many
            classes.
    """
    _check_export(export, path)
    classes = export.collect_object_classes()
    check_class_count(len(classes) - 1)
    label_index = build_label_index(classes)
    tags = (tag for image in images for tag in image.tags)
    object_classes = set(map(normalize_name, [*classes[1:], *tags]))
    matched, unmatched = pair_annotations(export.annotations, [image.name for image in images])
    readers = {}
    skipped_names = []
    for image in images:
        annotation = matched.get(image.name)
        if annotation is None or not annotation.is_annotated:
            continue
        if not _has_geometry(annotation) and (image.tags or annotation.class_names):
            skipped_names.append(image.name)
            continue
        fill_label = IGNORE_INDEX if annotation.has_unlocated_object(object_classes) else 0
        readers[image.name] = make_mask_reader(annotation, image, label_index, fill_label)

    notes = list(export.notes)
    if skipped_names:
        heading = f"{len(skipped_names)} of the images have tags but no shape, and get no mask:"
        notes.append(format_error_list(heading, skipped_names))
    if export.may_ignore_exif:
        notes += _check_exif(
            [(image, matched[image.name]) for image in images if image.name in readers]
        )
    for note in notes:
        _log.warning("%s", note)
    return MaskSet(classes, readers), _list_unmatched(list(matched.values()), unmatched)


def _check_export(export: AnnotationSet, path: Path) -> None:
    if errors := [annotation.error for annotation in export.annotations if annotation.error]:
        raise DatasetError(
            f"{len(errors)} of the annotations in {path} are invalid:", details=errors
        )
    if not has_class_region(export.annotations):
        raise DatasetError(
            f"{path} has no polygons, ellipses or masks. A bounding box, a point, a line or a tag"
            " is not a mask.",
            hint="To use its labels as tags, pass it as `data`.",
        )


def _has_geometry(annotation: ImageAnnotation) -> bool:
    return any(shape.geometry is not None for shape in annotation.shapes)


def _check_exif(pairs: Sequence[tuple[ImageFile, ImageAnnotation]]) -> tuple[str, ...]:
    """Returns a note on undecidable orientations. A transposed size raises when a mask is read."""
    entries = [
        (image, dict(zip(("height", "width"), annotation.size or (), strict=False)))
        for image, annotation in pairs
    ]
    return check_orientations(entries).notes


def _list_unmatched(
    matched: Sequence[ImageAnnotation], unmatched: Sequence[tuple[ImageAnnotation, str]]
) -> list[str]:
    """The images are often one split of the export itself, so its other splits are expected."""
    used_splits = {None, *(find_split_directory(annotation.paths[0]) for annotation in matched)}
    return [
        message
        for annotation, message in unmatched
        if _has_geometry(annotation)
        and (not matched or find_split_directory(annotation.paths[0]) in used_splits)
    ]
