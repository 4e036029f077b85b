"""Recognizes the masks that lie among the images of class directories."""

import collections
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from wsseg_tf.core.errors import UserError
from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.datasets.images import open_image
from wsseg_tf.formats.directory_names import is_mask_directory

_MASK_WORD = r"(mask|gt|seg|segmentation|label|labels|lab|anno|annotation)"
_MASK_STEMS = (
    re.compile(rf"(?P<image>.+)[-_. ]{_MASK_WORD}([-_]?\d+)?"),
    re.compile(rf"{_MASK_WORD}[-_](?P<image>.+)"),
)
_JPEG_SUFFIXES = (".jpg", ".jpeg")
# An antialiased mask has many gray levels, but one of them covers most of it.
_MAX_COLOR_COUNT = 32
_MAX_ANTIALIASED_COLOR_COUNT = 256


def find_masks(root: Path, names: Sequence[str], class_names: Collection[str]) -> set[str]:
    """Finds the image files that are masks.

    Args:
        root: The dataset's directory.
        names: The paths of its image files, relative to `root`.
        class_names: The normalized names of directories that are classes in any case.

    Returns:
        Those of `names` that are in a mask directory, that are named after an image as `a_mask.png`
        is, or that share an image's stem and have few colors.
    """
    mask_directories = _find_mask_directories(names, class_names)
    masks = {name for name in names if name.startswith(mask_directories)}
    names_by_stem = collections.defaultdict(list)
    for name in names:
        if name not in masks:
            directory, file_name = posixpath.split(name)
            names_by_stem[directory, posixpath.splitext(file_name)[0].lower()].append(name)

    candidates = []
    for (directory, stem), group in names_by_stem.items():
        matches = filter(None, (pattern.fullmatch(stem) for pattern in _MASK_STEMS))
        if any((directory, match["image"]) in names_by_stem for match in matches):
            masks.update(group)
        elif len(group) > 1:
            candidates += [name for name in group if not name.lower().endswith(_JPEG_SUFFIXES)]
    results = parallel_map(_has_mask_colors, (root / name for name in candidates))
    return masks | {name for name, is_mask in zip(candidates, results, strict=True) if is_mask}


def _find_mask_directories(names: Sequence[str], class_names: Collection[str]) -> tuple[str, ...]:
    """Returns the relative path of each, with a trailing slash."""
    children = collections.defaultdict(set)
    for directory in set(map(posixpath.dirname, names)) - {""}:
        parts = directory.split("/")
        for depth, part in enumerate(parts):
            children["/".join(parts[:depth])].add(part)
    return tuple(
        posixpath.join(parent, name, "")
        for parent, siblings in children.items()
        for name in siblings
        if is_mask_directory(name, siblings) and normalize_name(name) not in class_names
    )


def _has_mask_colors(path: Path) -> bool:
    try:
        with open_image(IMAGE_LIMIT.read(path), path.name) as image:
            colors = image.convert("RGB").getcolors(_MAX_ANTIALIASED_COLOR_COUNT)
    except (UserError, OSError):
        return False  # Validation reports it.
    if colors is None:
        return False
    pixel_counts = [count for count, _ in colors]
    return len(colors) <= _MAX_COLOR_COUNT or 2 * max(pixel_counts) > sum(pixel_counts)
