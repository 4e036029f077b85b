"""Joins the annotations of a tool's export to image files, as a dataset with ground truth."""

import functools
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.classes import MAX_CLASS_COUNT, normalize_name
from wsseg_tf.datasets.discovery import format_unused_note, make_image_file, scan_images
from wsseg_tf.datasets.records import BoxReader, ImageFile, MaskSet, RawDataset
from wsseg_tf.formats.annotation_paths import (
    is_container_name,
    match_image_paths,
)
from wsseg_tf.formats.image_annotations import (
    AnnotationSet,
    ImageAnnotation,
    build_label_index,
    has_class_region,
    is_class_name,
    make_mask_reader,
    read_boxes,
)

_Pairs = Sequence[tuple[ImageFile, ImageAnnotation]]


def list_export_images(root: Path) -> tuple[list[str], tuple[str, ...]]:
    """Returns the result of `scan_images`. Raises `DatasetError` if `root` has no images."""
    names, notes = scan_images(root) if root.is_dir() else ([], ())
    if not names:
        raise DatasetError(
            " ".join([f"There are no images in {root}.", *notes]),
            hint="Name the directory of the annotated images in `image_root`.",
        )
    return names, notes


def pair_annotations(
    annotations: Sequence[ImageAnnotation], image_names: Sequence[str]
) -> tuple[dict[str, ImageAnnotation], list[tuple[ImageAnnotation, str]]]:
    """Returns the annotations by image name, and each unmatched one with its error message."""
    queries = [annotation.paths for annotation in annotations]
    assignments, errors = match_image_paths(queries, image_names)
    matched = {name: annotations[index] for name, index in assignments.items()}
    unmatched = [
        (annotations[index], annotations[index].error or message)
        for index, message in sorted(errors.items())
        if annotations[index].is_annotated
    ]
    return matched, unmatched


def read_listed_images(export: AnnotationSet, root: Path, needs_tags: bool) -> RawDataset:
    """Returns the dataset of an export that lists its images, which are searched under `root`."""
    image_names, notes = list_export_images(root)
    matched, unmatched = pair_annotations(export.annotations, image_names)
    notes += format_unused_note(len(image_names) - len(matched), "are not in the export")
    errors = [message for _, message in unmatched]
    return build_dataset(export, root, matched, needs_tags, errors=errors, notes=notes)


def build_dataset(
    export: AnnotationSet,
    root: Path,
    annotations: Mapping[str, ImageAnnotation],
    needs_tags: bool,
    errors: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> RawDataset:
    """Builds a dataset. An image's tags are its image-level labels and the classes of its shapes.

    Args:
        export: The source of `annotations`, for its classes and notes.
        root: The directory that the image paths are relative to.
        annotations: The annotation of each image, by path.
        needs_tags: If True, images that nobody has annotated are left out, with a note.
        errors: Messages for `RawDataset.errors`.
        notes: Warnings for `RawDataset.notes`.

    Returns:
        The images, named without a container directory that all share. One has ground-truth boxes
        if all its objects have an extent, and a mask if moreover none has only a box.
    """
    prefix = _find_container_prefix(list(annotations))
    images = []
    pairs = []
    all_errors = list(errors)
    unannotated_count = 0
    for path, annotation in sorted(annotations.items()):
        image = make_image_file(path.removeprefix(prefix), root / path, annotation.class_names)
        if annotation.error is not None:
            all_errors.append(annotation.error)
        elif annotation.is_annotated:
            images.append(image)
            pairs.append((image, annotation))
        elif needs_tags:
            unannotated_count += 1
        else:
            images.append(image)

    classes = export.collect_object_classes()
    object_classes = set(map(normalize_name, classes[1:]))
    located = [pair for pair in pairs if _has_all_extents(pair[1], object_classes)]
    boxes: dict[str, BoxReader] = {}
    if any(annotation.shapes for _, annotation in located):
        boxes = {image.name: functools.partial(read_boxes, a, image) for image, a in located}
    unannotated_notes = format_unused_note(unannotated_count, "have not been annotated yet")
    all_notes = (*export.notes, *notes, *unannotated_notes)
    ground_truth = _build_ground_truth(located, classes)
    return RawDataset(tuple(images), ground_truth, tuple(all_errors), all_notes, boxes)


def _find_container_prefix(paths: Sequence[str]) -> str:
    """A split directory stays in the name, where it distinguishes images of different splits."""
    prefixes = {path[: path.find("/") + 1] for path in paths}
    if len(prefixes) != 1:
        return ""
    (prefix,) = prefixes
    return prefix if is_container_name(prefix.removesuffix("/")) else ""


def _has_all_extents(annotation: ImageAnnotation, object_classes: Set[str]) -> bool:
    """A label that no image draws, such as "night", is not an object, unless nothing is drawn."""
    shapes = [shape for shape in annotation.shapes if is_class_name(shape.class_name)]
    if annotation.class_names and all(shape.geometry is None for shape in shapes):
        return False
    return not annotation.has_unlocated_object(object_classes)


def _build_ground_truth(pairs: _Pairs, classes: tuple[str, ...]) -> MaskSet | None:
    outlined = [
        (image, annotation)
        for image, annotation in pairs
        if not any(shape.is_box and is_class_name(shape.class_name) for shape in annotation.shapes)
    ]
    if len(classes) > MAX_CLASS_COUNT + 1 or not has_class_region(a for _, a in outlined):
        return None
    label_index = build_label_index(classes)
    readers = {image.name: make_mask_reader(a, image, label_index) for image, a in outlined}
    return MaskSet(classes, readers)
