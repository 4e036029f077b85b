"""Datasets with one subdirectory per class, as in ImageNet."""

import collections
import contextlib
import dataclasses
import os
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path

from wsseg_tf.core.errors import UserError
from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.discovery import (
    find_ground_truth,
    format_unused_note,
    is_searched_directory,
    read_images,
    walk_images,
)
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.formats.directory_names import (
    is_generic_directory,
    is_image_directory,
    is_mask_directory,
    parse_split_directory,
)
from wsseg_tf.formats.errors import AmbiguousDatasetError, NoTagsError
from wsseg_tf.formats.interface import DatasetFormat, ReadOptions
from wsseg_tf.formats.mask_detection import find_masks

_ANNOTATION_SUFFIXES = (".json", ".xml", ".yaml", ".yml")


def list_image_directories(root: Path) -> list[str]:
    """Returns the subdirectories of `root` that hold images at any depth, and are not of masks."""
    with os.scandir(root) as entries:
        directories = sorted(Path(entry) for entry in entries if entry.is_dir())
    names = [
        path.name
        for path in directories
        if is_searched_directory(path.name)
        and not root.resolve().is_relative_to(path.resolve())  # A symlink cycle.
        and any(walk_images(path))
    ]
    return [name for name in names if not is_mask_directory(name, names)]


def list_class_directories(root: Path) -> list[str]:
    """Returns those of `list_image_directories` whose names may be classes."""
    return _select_class_names(list_image_directories(root), class_names=())


def read_class_directories(root: Path, options: ReadOptions) -> RawDataset:
    """Reads a dataset in which each subdirectory's name tags all images below it.

    Args:
        root: The directory of the class directories. Images directly in it are not used.
        options: A directory that `class_tags` names is a class, whatever its name suggests.

    Returns:
        The images, and any ground-truth masks beside them. A file that is in several class
        directories is one image with the tags of all.

    Raises:
        NoTagsError: If no subdirectory is a class.
        AmbiguousDatasetError: If a directory such as `images` is beside the classes.
        DatasetError: If there is no image.
    """
    dataset = read_images(root)
    class_names = set(map(normalize_name, options.class_tags))
    mask_names = find_masks(root, [image.name for image in dataset.images], class_names)
    all_images = [image for image in dataset.images if image.name not in mask_names]
    directories = sorted({image.name.split("/")[0] for image in all_images if "/" in image.name})
    classes = _select_class_names(directories, class_names)
    _check_directories(root, directories, classes)

    images = [
        dataclasses.replace(image, tags=(image.name.split("/")[0],))
        for image in all_images
        if image.name.split("/")[0] in classes
    ]
    distinct_images = _merge_copies(root, images)
    notes = [*dataset.notes, *_format_mask_note(mask_names)]
    notes += format_unused_note(len(all_images) - len(images), "are in no class directory")
    notes += [
        f"{name}/ is named like a split, and is not used. If it is a class, pass"
        f" --class_tags={name}."
        for name in directories
        if name not in classes
    ]
    if len(distinct_images) < len(images):
        notes.append(
            f"{len(images) - len(distinct_images)} of the files are copies of an image in another"
            " class directory. Each such image is used once, with the tags of all its directories."
        )
    return RawDataset(distinct_images, find_ground_truth(root, distinct_images), notes=tuple(notes))


def _select_class_names(directories: Sequence[str], class_names: Collection[str]) -> list[str]:
    """A directory `train` is a class of VOC, unless it is alone or beside another split."""
    split_count = sum(parse_split_directory(name) is not None for name in directories)

    def is_class(name: str) -> bool:
        if normalize_name(name) == "train":
            return split_count == 1 and len(directories) > 1
        if is_generic_directory(name):
            return len(directories) > 1
        return not is_image_directory(name) and parse_split_directory(name) is None

    return [name for name in directories if normalize_name(name) in class_names or is_class(name)]


def _check_directories(root: Path, directories: Sequence[str], classes: Sequence[str]) -> None:
    if not classes:
        message = (
            f"{root} has images but no tags: no tag table, no annotation files, no XMP keywords,"
            " and no directory for each class."
        )
        paths = sorted(p for p in root.glob("[!.]*") if p.suffix.lower() in _ANNOTATION_SUFFIXES)
        if paths:
            message += f" {paths[0].name} is empty, malformed or in an unknown format."
        raise NoTagsError(message)
    for name in directories:
        if name not in classes and is_image_directory(name):
            raise AmbiguousDatasetError(
                f"{root} has no tag table, and its directory {name}/ is not named like a class.",
                hint="Name the table or the directory of the classes in `data`, or pass"
                f" `class_tags={name!r}` if it is a class.",
            )


def _format_mask_note(mask_names: Collection[str]) -> list[str]:
    if not mask_names:
        return []
    note = (
        f"{len(mask_names)} of the files are masks, such as {min(mask_names)}, and are not used."
        " train --masks learns from masks."
    )
    directories = {name.split("/")[0] for name in mask_names if "/" in name}
    if names := sorted(filter(is_mask_directory, directories)):
        note += f" Pass --class_tags={names[0]} if that directory is a class."
    return [note]


def _merge_copies(root: Path, images: Sequence[ImageFile]) -> tuple[ImageFile, ...]:
    """Only the files that share their size with a file of another class are hashed."""
    images_by_size = collections.defaultdict(list)
    for image in images:
        with contextlib.suppress(OSError):  # Validation reports it.
            images_by_size[os.path.getsize(root / image.name)].append(image)
    candidates = [
        image for group in images_by_size.values() if len(_list_tags(group)) > 1 for image in group
    ]
    copies_by_digest = collections.defaultdict(list)
    for image, digest in zip(candidates, parallel_map(_hash_image, candidates), strict=True):
        if digest is not None:
            copies_by_digest[digest].append(image)

    groups = list(copies_by_digest.values())
    if len(groups) == 1 and len(groups[0]) == len(images):
        # Merging would reduce the dataset to one image with every tag. Its files are placeholders.
        images_by_file_name = collections.defaultdict(list)
        for image in images:
            images_by_file_name[posixpath.basename(image.name)].append(image)
        groups = list(images_by_file_name.values())

    images_by_name = {image.name: image for image in images}
    for first, *others in groups:
        tags = _list_tags([first, *others])
        if len(tags) > 1:
            images_by_name[first.name] = dataclasses.replace(first, tags=tags)
            for image in others:
                del images_by_name[image.name]
    return tuple(images_by_name.values())


def _list_tags(images: Sequence[ImageFile]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tag for image in images for tag in image.tags))


def _hash_image(image: ImageFile) -> str | None:
    try:
        content = image.read()
    except (UserError, OSError):
        return None  # Validation reports it.
    return compute_digest(content) if content else None


def _detect_class_directories(path: Path) -> bool:
    return path.is_dir() and bool(list_class_directories(path))


FORMAT = DatasetFormat("class directories", _detect_class_directories, read_class_directories)
