"""Masks that users annotated for some of their images: mask files, or the shapes in an export."""

import collections
import functools
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.masks import CLASSES_FILE, build_mask_set, derive_mask_names, read_classes
from wsseg_tf.datasets.records import ImageFile, MaskSet
from wsseg_tf.formats.annotation_files import match_header
from wsseg_tf.formats.cvat import LABEL_MAP_FILE, read_cvat
from wsseg_tf.formats.cvat_xml import ANNOTATIONS_FILE, parse_cvat_annotations
from wsseg_tf.formats.file_trees import list_directory_files, list_zip_members
from wsseg_tf.formats.image_annotations import AnnotationSet
from wsseg_tf.formats.shape_masks import match_shape_masks, read_export
from wsseg_tf.formats.voc_masks import find_class_list, list_mask_directories
from wsseg_tf.formats.yolo.reader import is_yolo_dataset

_CLASS_LIST_HEADER = re.compile(r"\A\s*_*background", re.IGNORECASE)
_EXPORT_SUFFIXES = (".json", ".xml", ".yaml", ".yml")


def read_annotated_masks(path: Path, images: Sequence[ImageFile]) -> MaskSet:
    """Like `match_masks`, but every mask must match an image. An image may lack a mask.

    Args:
        path: A path that `match_masks` accepts.
        images: The images that the masks may belong to.

    Returns:
        The masks by image name. They are decoded on demand. A mask file's size is not checked.

    Raises:
        DatasetError: If `path` holds no valid set of masks, or some match no image. It lists all.
    """
    masks, unmatched = match_masks(path, images)
    if unmatched:
        raise DatasetError(
            f"{len(unmatched)} of the masks in {path} match no image:", details=unmatched
        )
    return masks


def match_masks(path: Path, images: Sequence[ImageFile]) -> tuple[MaskSet, list[str]]:
    """Matches masks to images by name.

    For a mask file, the name that `derive_mask_names` gives takes precedence. Otherwise it may omit
    leading directories or keep the image's extension, as long as only one image matches.
    `match_shape_masks` describes shapes.

    Args:
        path: A directory of masks with its `classes.txt`; a VOC root with a class list; CVAT's
            masks or XML, zipped or unpacked; or an export of YOLO, COCO, labelme or Label Studio.
        images: The images that the masks may belong to.

    Returns:
        The matched masks by image name, and one message per unmatched mask.

    Raises:
        DatasetError: If `path` holds no masks, no valid class list, or an invalid annotation.
    """
    stored = _read_masks_or_export(path)
    if isinstance(stored, AnnotationSet):
        return match_shape_masks(stored, path, images)
    if not stored.masks:
        raise DatasetError(f"There are no PNG masks in {path}.")
    image_names = [image.name for image in images]
    exact_names = map(normalize_name, derive_mask_names(image_names))
    exact_index = dict(zip(exact_names, image_names, strict=True))
    suffix_index = _index_by_path_suffix(image_names)

    file_by_image: dict[str, str] = {}
    unmatched = []
    # Exact matches go first, so that an inexact one cannot claim their image.
    for file_name in sorted(stored.masks, key=lambda f: (normalize_name(f) not in exact_index, f)):
        normalized = normalize_name(file_name)
        if normalized in exact_index:
            matches = [exact_index[normalized]]
        else:
            matches = sorted(suffix_index.get(normalized, ()))
        if not matches:
            unmatched.append(file_name)
        elif len(matches) > 1:
            unmatched.append(f"{file_name}: could be for {' or '.join(matches)}.")
        elif matches[0] in file_by_image:
            unmatched.append(f"{file_name}: {matches[0]} already has {file_by_image[matches[0]]}.")
        else:
            file_by_image[matches[0]] = file_name
    readers = {name: stored.masks[file_name] for name, file_name in file_by_image.items()}
    return MaskSet(stored.classes, readers), unmatched


def _index_by_path_suffix(image_names: Sequence[str]) -> dict[str, set[str]]:
    """Returns, for each inexact mask name in normalized form, the images that it matches."""
    index = collections.defaultdict(set)
    for name in image_names:
        components = name.split("/")
        for start in range(len(components)):
            suffix = "/".join(components[start:])
            for stem in (suffix, posixpath.splitext(suffix)[0]):
                index[normalize_name(f"{stem}.png")].add(name)
    return index


def _read_masks_or_export(path: Path) -> MaskSet | AnnotationSet:
    """Returns masks by file name, or else the shapes of an export."""
    if not path.exists():
        raise DatasetError(f"{path} does not exist.")
    if path.is_dir():
        return _read_directory(path)
    if (export := read_export(path)) is not None:
        return export
    if path.suffix.lower() in _EXPORT_SUFFIXES:
        raise DatasetError(f"{path} is not an export of YOLO, COCO, CVAT, labelme or Label Studio.")
    members = list_zip_members(path)
    if ANNOTATIONS_FILE in members:
        return parse_cvat_annotations(members[ANNOTATIONS_FILE](), path / ANNOTATIONS_FILE)
    return read_cvat(members, path)


def _is_mask_directory(path: Path) -> bool:
    """Annotation tools have a `classes.txt` too, but it seldom starts with the background."""
    has_class_list = match_header(path / CLASSES_FILE, ".txt", _CLASS_LIST_HEADER)
    return has_class_list and not is_yolo_dataset(path)


def _read_directory(path: Path) -> MaskSet | AnnotationSet:
    files = list_directory_files(path)
    if CLASSES_FILE not in files and LABEL_MAP_FILE in map(posixpath.basename, files):
        readers = {name: functools.partial(IMAGE_LIMIT.read, file) for name, file in files.items()}
        return read_cvat(readers, path)
    class_list = path / CLASSES_FILE
    if mask_directories := list_mask_directories(path):
        class_list = find_class_list(path) or class_list
        files = list_directory_files(mask_directories[0])
    elif not _is_mask_directory(path) and (export := read_export(path)) is not None:
        return export
    mask_paths = {name: file for name, file in files.items() if name.lower().endswith(".png")}
    return build_mask_set(read_classes(class_list), mask_paths)
