"""COCO JSON."""

import collections
import functools
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import pycocotools.mask

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.core.limits import JSON_LIMIT
from wsseg_tf.core.version import VERSION
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.classes import (
    BACKGROUND,
    MAX_CLASS_COUNT,
    build_class_index,
    deduplicate_classes,
    normalize_name,
)
from wsseg_tf.datasets.discovery import make_image_file
from wsseg_tf.datasets.image_finder import ImageFinder
from wsseg_tf.datasets.records import BoxReader, MaskReader, MaskSet, RawDataset
from wsseg_tf.formats.coco_layout import find_coco_file, is_coco_dataset, list_coco_splits
from wsseg_tf.formats.coco_masks import has_mask_data, rasterize_segmentations
from wsseg_tf.formats.coco_orientation import check_orientations
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.masked_images import MaskedImage, MaskedImages
from wsseg_tf.formats.polygon_export import PolygonExport

_DESCRIPTION_PREFIX = "Masks converted by wsseg"


class _Object(NamedTuple):
    """An annotation with its category resolved."""

    class_name: str
    label: int
    annotation: JsonObject


def read_coco(path: Path, image_root: Path | None) -> RawDataset:
    """Reads an annotation file. An image's tags are the categories of its annotations.

    Args:
        path: The JSON file.
        image_root: The directory to search for the images. None selects the file's directory, or
            the parent of that if it is named `annotations`.

    Returns:
        The images. One has a ground-truth mask if all of its annotations have a `segmentation`,
        and ground-truth boxes if all have a `bbox`. Reading either raises `DatasetError` if the
        image's recorded size is the one before its EXIF orientation.

    Raises:
        DatasetError: If the file is not valid COCO JSON.
        StorageError: If it exceeds its size limit.
    """
    try:
        content = json.loads(JSON_LIMIT.read(path))
        return _parse_dataset(content, image_root or _infer_image_root(path))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not valid JSON: {error}.") from error
    except KeyError as error:
        raise DatasetError(f"{path} is not COCO JSON: the key or id {error} is missing.") from error
    except (TypeError, AttributeError) as error:
        raise DatasetError(f"{path} is not COCO JSON: {error}.") from error


def write_coco(masked_images: MaskedImages, path: Path, exact: bool = False) -> list[str]:
    """Writes one polygon annotation per connected region of a class.

    The annotations are streamed, so that only those of a few images are in memory. COCO has no
    splits within a file, so each image gets the extra key `split`, which loaders ignore.

    Args:
        masked_images: The images and their masks. The images are not copied.
        path: The JSON file to create.
        exact: Keep every region, hole and vertex.

    Returns:
        A note on the dropped regions, if any.

    Raises:
        DatasetError: If a mask cannot be converted.
    """
    export = PolygonExport.plan(masked_images, exact)
    header = json.dumps(_build_header(masked_images, export.splits))
    build_annotations = functools.partial(_build_annotations, export)
    annotation_ids = itertools.count(1)
    with (
        path.open("w", encoding="ascii") as file,
        masked_images.map_images(build_annotations) as annotations_per_image,
    ):
        file.write(header.removesuffix("}") + ', "annotations": [')
        separator = "\n"
        for image_id, annotations in enumerate(annotations_per_image, start=1):
            for annotation in annotations:
                ids = {"id": next(annotation_ids), "image_id": image_id}
                file.write(separator + json.dumps(ids | annotation))
                separator = ",\n"
        file.write("\n]}\n")
    return list(export.notes)


def _read_dataset(path: Path, options: ReadOptions) -> RawDataset:
    return read_coco(find_coco_file(path, options.split), options.image_root)


FORMAT = DatasetFormat("COCO JSON", is_coco_dataset, _read_dataset, list_coco_splits)


def _infer_image_root(path: Path) -> Path:
    directory = path.absolute().parent
    return directory.parent if directory.name.lower() == "annotations" else directory


def _parse_dataset(content: JsonObject, image_root: Path) -> RawDataset:
    class_names = _parse_categories(content["categories"])
    classes = deduplicate_classes(class_names.values())
    image_entries = _index_by_id(content["images"], "images")
    objects_by_image = _group_objects(content.get("annotations", ()), class_names, classes)

    finder = ImageFinder(image_root)
    images = []
    annotated_entries = []
    errors = []
    masks: dict[str, MaskReader] = {}
    boxes: dict[str, BoxReader] = {}
    for image_id, entry in image_entries.items():
        try:
            name, path = finder.find_image(str(entry["file_name"] or ""))
        except UserError as error:
            errors.append(f"COCO image {image_id}: {error}")
            continue
        objects = objects_by_image.get(image_id, [])
        images.append(make_image_file(name, path, (item.class_name for item in objects)))
        segmentations = [(item.label, item.annotation.get("segmentation")) for item in objects]
        if all(has_mask_data(segmentation) for _, segmentation in segmentations):
            masks[name] = functools.partial(rasterize_segmentations, entry, segmentations)
        if all(item.annotation.get("bbox") for item in objects):
            boxes[name] = functools.partial(_parse_boxes, name, objects)
        if objects and (name in masks or name in boxes):
            annotated_entries.append((images[-1], entry))

    notes = list(finder.notes)
    if not _is_written_by_wsseg(content):
        orientation_report = check_orientations(annotated_entries)
        notes += orientation_report.notes
        for name, message in orientation_report.errors.items():
            raise_error = functools.partial(_raise_dataset_error, message)
            if name in masks:
                masks[name] = raise_error
            if name in boxes:
                boxes[name] = raise_error

    ground_truth = None
    has_foreground_masks = any(image.tags and image.name in masks for image in images)
    if has_foreground_masks and len(classes) <= MAX_CLASS_COUNT + 1:
        ground_truth = MaskSet((BACKGROUND, *classes[1:]), masks)
    if unknown_ids := objects_by_image.keys() - image_entries.keys():
        count = sum(len(objects_by_image[image_id]) for image_id in unknown_ids)
        notes.append(
            f"{count} of the annotations are for images that the file lacks, and are not used."
        )
    return RawDataset(tuple(images), ground_truth, tuple(errors), tuple(notes), boxes)


def _is_written_by_wsseg(content: JsonObject) -> bool:
    """`write_coco` always uses the coordinates after EXIF orientation."""
    info = content.get("info")
    return isinstance(info, dict) and str(info.get("description")).startswith(_DESCRIPTION_PREFIX)


def _raise_dataset_error(message: str) -> NoReturn:
    raise DatasetError(message)


def _parse_categories(entries: Iterable[JsonObject]) -> dict[str, str]:
    """Returns each category's name, by id."""
    class_names = {}
    for category_id, entry in _index_by_id(entries, "categories").items():
        if entry["name"] is None or not normalize_name(str(entry["name"])):
            raise DatasetError(f"The COCO category {category_id} has no name.")
        class_names[category_id] = str(entry["name"]).strip()
    return class_names


def _group_objects(
    annotations: Iterable[JsonObject], class_names: dict[str, str], classes: Sequence[str]
) -> dict[str, list[_Object]]:
    """Returns the objects by image id. `class_names` has each category's name by its id."""
    class_index = build_class_index(classes)
    labels = {name: class_index[normalize_name(name)] for name in class_names.values()}
    objects = collections.defaultdict(list)
    for annotation in annotations:
        image_id = _normalize_id(annotation["image_id"])
        class_name = class_names[_normalize_id(annotation["category_id"])]
        objects[image_id].append(_Object(class_name, labels[class_name], annotation))
    return objects


def _index_by_id(entries: Iterable[JsonObject], section: str) -> dict[str, JsonObject]:
    """An exact duplicate of an entry is accepted."""
    index: dict[str, JsonObject] = {}
    for entry in entries:
        if index.setdefault(_normalize_id(entry["id"]), entry) != entry:
            raise DatasetError(
                f"Two COCO {section} have the id {entry['id']}.", hint="Give each its own."
            )
    return index


def _normalize_id(value: object) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _parse_boxes(image_name: str, objects: Sequence[_Object]) -> list[Box]:
    """Evaluation ignores a crowd, as it ignores VOC's difficult objects."""
    boxes = []
    for class_name, _, annotation in objects:
        is_crowd = annotation.get("iscrowd") in (1, "1")
        try:
            left, top, width, height = map(float, annotation["bbox"])
            xyxy = (left, top, left + width, top + height)
            boxes.append(Box(class_name, xyxy, difficult=is_crowd))
        except (ValueError, TypeError, OverflowError) as error:
            raise DatasetError(f"{image_name}: a COCO bbox is not four numbers.") from error
    return boxes


def _build_header(masked_images: MaskedImages, splits: Mapping[str, str]) -> JsonObject:
    """Returns every section but the annotations."""
    categories = [
        {"id": label, "name": name, "supercategory": ""}
        for label, name in enumerate(masked_images.classes[1:], start=1)
    ]
    images = [
        {
            "id": index + 1,
            "file_name": image.name,
            "height": image.size[0],
            "width": image.size[1],
            "split": splits[masked_images.stems[index]],
        }
        for index, image in enumerate(masked_images.images)
    ]
    return {
        "info": {"description": f"{_DESCRIPTION_PREFIX} {VERSION}"},
        "licenses": [],
        "categories": categories,
        "images": images,
    }


def _build_annotations(export: PolygonExport, masked_image: MaskedImage) -> list[JsonObject]:
    """Returns one image's annotations, without ids. Areas and boxes are those of the polygons."""
    annotations = []
    for label, vertices in export.trace_objects(masked_image.labels):
        segmentation = [vertices.ravel().tolist()]
        (rle,) = pycocotools.mask.frPyObjects(segmentation, *masked_image.image.size)
        annotation = {
            "category_id": label,
            "segmentation": segmentation,
            "area": int(pycocotools.mask.area(rle)),
            "bbox": pycocotools.mask.toBbox(rle).astype(int).tolist(),
            "iscrowd": 0,
        }
        annotations.append(annotation)
    return annotations
