"""Datasets in the layout of PASCAL VOC, including the exports of labelImg, labelme and CVAT."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.datasets.boxes import Box
from wsseg_tf.datasets.classes import BACKGROUND, normalize_name
from wsseg_tf.datasets.discovery import format_unused_note, make_image_file
from wsseg_tf.datasets.image_finder import ImageFinder
from wsseg_tf.datasets.images import check_image
from wsseg_tf.datasets.labels import find_present_labels
from wsseg_tf.datasets.masks import CLASSES_FILE, build_mask_set, find_mask_files
from wsseg_tf.datasets.records import BoxReader, ImageFile, MaskSet, RawDataset
from wsseg_tf.formats.image_annotations import check_stated_orientation, is_class_name
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.labelimg import read_voc_xml
from wsseg_tf.formats.voc_lists import (
    find_image_lists,
    read_class_lists,
    read_image_ids,
    select_image_list,
)
from wsseg_tf.formats.voc_masks import (
    find_class_list,
    has_label_map,
    list_mask_directories,
    read_named_masks,
)

VOC_CLASSES = (
    BACKGROUND,
    *"aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse".split(),
    *"motorbike person pottedplant sheep sofa train tvmonitor".split(),
)


def is_voc_root(path: Path) -> bool:
    """Returns whether `path` has `JPEGImages`, and XML, image lists or masks with a class list."""
    if not (path / "JPEGImages").is_dir():
        return False
    return (path / "Annotations").is_dir() or (path / "ImageSets").is_dir() or _has_voc_masks(path)


def list_voc_splits(root: Path) -> list[str]:
    """Returns the names of the image lists."""
    return sorted(find_image_lists(root))


def read_voc(root: Path, split: str | None, needs_tags: bool) -> RawDataset:
    """Reads one split. An image's tags are the objects in its XML, including `difficult` ones.

    CVAT's export also has tags in its per-class lists and in its masks. A root without XML, such as
    labelme's export, has them only in its masks.

    Args:
        root: A directory that `is_voc_root` accepts.
        split: The name of an image list. None selects the only list, or without one all images
            that are annotated.
        needs_tags: If False, an image needs no annotation.

    Returns:
        The images, with their ground-truth masks and boxes.

    Raises:
        ParameterError: If `split` does not select one list.
        DatasetError: If the image list is empty, or the class list is invalid.
    """
    is_cvat_export = has_label_map(root)
    # CVAT's `Segmentation` list omits the images that have only tags or boxes.
    image_list = select_image_list(root, find_image_lists(root, is_cvat_export), split)
    has_xml = (root / "Annotations").is_dir()
    uses_mask_tags = is_cvat_export or (needs_tags and not has_xml and _has_voc_masks(root))
    needs_xml = needs_tags and (has_xml or not uses_mask_tags)
    dataset = _read_images(root, image_list, needs_xml)
    masks = read_named_masks(root, [image.name for image in dataset.images])
    if masks is None:
        return _add_pascal_masks(dataset, root)
    dataset = dataclasses.replace(dataset, ground_truth=masks)
    if not uses_mask_tags:
        return dataset
    return _add_mask_tags(dataset, masks, needs_mask=not is_cvat_export)


def _read_dataset(root: Path, options: ReadOptions) -> RawDataset:
    return read_voc(root, options.split, options.needs_tags)


FORMAT = DatasetFormat("a VOC root", is_voc_root, _read_dataset, list_voc_splits)


def _has_voc_masks(root: Path) -> bool:
    return bool(list_mask_directories(root)) and find_class_list(root) is not None


def _read_images(root: Path, image_list: Path | None, needs_xml: bool) -> RawDataset:
    """Without `image_list`, an image that lacks its XML has not been annotated yet."""
    finder = ImageFinder(root / "JPEGImages")
    listed_tags = {}
    if image_list is not None and has_label_map(root):
        listed_tags = read_class_lists(root, image_list.stem)
    images = {}
    boxes: dict[str, BoxReader] = {}
    errors = []
    unannotated_count = 0
    for image_id in read_image_ids(image_list) if image_list else finder.image_names:
        try:
            name, path = finder.find_image(image_id)
            xml_path = root / "Annotations" / Path(name).with_suffix(".xml")
            tags = list(filter(is_class_name, listed_tags.get(image_id, ())))
            if xml_path.is_file() or (needs_xml and image_list):
                object_classes = read_voc_xml(xml_path).class_names
                if object_classes or not tags:
                    image = make_image_file(name, path)
                    boxes[name] = functools.partial(_read_boxes, xml_path, image)
                tags += object_classes
            elif needs_xml:
                unannotated_count += 1
                continue
            images[name] = make_image_file(name, path, tags)
        except UserError as error:
            errors.append(str(error))
    if unannotated_count and not images and not errors:
        raise DatasetError(f"No image of {root} has an XML file of the same name in Annotations.")
    notes = finder.notes + format_unused_note(unannotated_count, "have not been annotated yet")
    return RawDataset(tuple(images.values()), None, tuple(errors), notes, boxes)


def _read_boxes(xml_path: Path, image: ImageFile) -> list[Box]:
    annotation = read_voc_xml(xml_path)
    size = check_image(image.read(), image.name)
    check_stated_orientation(image.name, annotation.size or size, size)
    boxes = []
    for shape in annotation.shapes:
        if shape.geometry is None:
            raise DatasetError(
                f"{xml_path}: an object '{shape.class_name}' has no complete bndbox."
            )
        xyxy = tuple(shape.geometry.compute_bounds(size).tolist())
        boxes.append(Box(shape.class_name, xyxy, difficult=shape.difficult))
    return boxes


def _add_pascal_masks(dataset: RawDataset, root: Path) -> RawDataset:
    """Without a class list, the masks' classes are PASCAL's if every tag is one of them."""
    paths = find_mask_files(list_mask_directories(root), [image.name for image in dataset.images])
    if not paths:
        return dataset
    tags = {normalize_name(tag) for image in dataset.images for tag in image.tags}
    if tags.issubset(VOC_CLASSES):
        return dataclasses.replace(dataset, ground_truth=build_mask_set(VOC_CLASSES, paths))
    note = f"The ground-truth masks are not used: no {CLASSES_FILE} names their indices."
    return dataclasses.replace(dataset, notes=(*dataset.notes, note))


def _add_mask_tags(dataset: RawDataset, masks: MaskSet, needs_mask: bool) -> RawDataset:
    """Tags each image with the classes in its mask.

    A mask that lacks one of the image's other tags is not ground truth. Nor are boxes that lack one
    of the mask's classes.
    """
    results = parallel_map(functools.partial(_read_mask_tags, masks), masks.masks)
    mask_tags = dict(zip(masks.masks, results, strict=True))
    images = []
    readers = {}
    boxes = dict(dataset.boxes)
    errors = list(dataset.errors)
    unannotated_count = 0
    for image in dataset.images:
        tags = mask_tags.get(image.name)
        if isinstance(tags, UserError):
            errors.append(str(tags))
        elif tags is not None:
            images.append(dataclasses.replace(image, tags=(*image.tags, *tags)))
            if _contains_classes(tags, image.tags):
                readers[image.name] = masks.masks[image.name]
            if not _contains_classes(image.tags, tags):
                boxes.pop(image.name, None)
        elif needs_mask:
            unannotated_count += 1
        else:
            images.append(image)
    notes = (*dataset.notes, *format_unused_note(unannotated_count, "have no mask"))
    ground_truth = MaskSet(masks.classes, readers)
    return RawDataset(tuple(images), ground_truth, tuple(errors), notes, boxes)


def _contains_classes(names: Sequence[str], expected_names: Sequence[str]) -> bool:
    return set(map(normalize_name, names)).issuperset(map(normalize_name, expected_names))


def _read_mask_tags(masks: MaskSet, name: str) -> Sequence[str] | UserError:
    try:
        return [masks.classes[label] for label in find_present_labels(masks.masks[name]()) if label]
    except UserError as error:
        return DatasetError(str(error))  # The original's traceback would keep the mask alive.
