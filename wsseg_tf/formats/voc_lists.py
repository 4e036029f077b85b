"""The lists in a VOC root's `ImageSets`: image ids per split, and class flags per image."""

import collections
import re
from collections.abc import Mapping
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, ParameterError, suggest_match
from wsseg_tf.core.text import read_lines
from wsseg_tf.formats.annotation_files import match_header

# A line of DeepLab's lists has the paths of an image and of its mask.
_DEEPLAB_LINE = re.compile(r"(?:\S*[/\\])?JPEGImages[/\\](\S+)(?:\s+\S+[/\\]\S+)?")
# An image id, then 1 if the class is present, 0 if it is difficult, and -1 if it is absent.
_CLASS_LINE = re.compile(r"(.+?)\s+(-1|0|1)")
_FLAGGED_LINE = r"(?>[^\r\n]*[ \t](-1|0|1)[ \t]*([\r\n]\s*|\Z))"
# The first 20 lines have flags, or all do if there are fewer.
_CLASS_LIST_HEADER = re.compile(rf"\A\s*+({_FLAGGED_LINE}{{20}}|{_FLAGGED_LINE}*\Z)")
_PASCAL_SPLITS = ("train", "val", "trainval", "test")


def find_image_lists(root: Path, prefers_main: bool = False) -> dict[str, Path]:
    """Returns the list of each split, without the per-class lists.

    Args:
        root: The VOC root.
        prefers_main: Where `Main` and `Segmentation` both have a split, take that of `Main`.
    """
    tasks = ["Segmentation", "Main"] if prefers_main else ["Main", "Segmentation"]
    paths = [path for task in tasks for path in (root / "ImageSets" / task).glob("[!.]*.txt")]
    suffixes = tuple(f"_{split}" for split in (*_PASCAL_SPLITS, *(path.stem for path in paths)))
    return {path.stem: path for path in paths if not _is_class_list(path, suffixes)}


def select_image_list(
    root: Path, image_lists: Mapping[str, Path], split: str | None
) -> Path | None:
    """Selects the image list of one split.

    Args:
        root: The dataset's directory, for error messages.
        image_lists: The file of each split, by name.
        split: The list to select. None selects the only one.

    Returns:
        The list, or None if there is none and `split` is None.

    Raises:
        ParameterError: If `split` is unknown, or is None and there are several lists.
    """
    if split is None:
        if len(image_lists) > 1:
            raise ParameterError(
                f"{root} has several image lists: {', '.join(sorted(image_lists))}.",
                hint="Select one with `split`.",
            )
        return next(iter(image_lists.values()), None)
    if not image_lists:
        raise ParameterError(
            f"{root} has no image lists, so none is '{split}'.", hint="Omit `split`."
        )
    if split not in image_lists:
        raise ParameterError(f"{root} has no list '{split}'. {suggest_match(split, image_lists)}")
    return image_lists[split]


def read_image_ids(path: Path) -> list[str]:
    """Returns the ids in an image list. Raises `DatasetError` if it is empty."""
    lines = read_lines(path)
    if not lines:
        raise DatasetError(f"The list {path} is empty.")
    return [_parse_image_id(line) for line in lines]


def read_class_lists(root: Path, split: str) -> dict[str, list[str]]:
    """Reads the files `ImageSets/Main/CLASS_SPLIT.txt`, in which CVAT exports its tags.

    Returns:
        The classes that are present, by image id.

    Raises:
        DatasetError: If a line is not an id and a flag.
    """
    suffix = f"_{split}"
    tags = collections.defaultdict(list)
    for path in sorted((root / "ImageSets" / "Main").glob("[!.]*.txt")):
        if not _is_class_list(path, (suffix,)):
            continue
        for line in read_lines(path):
            match = _CLASS_LINE.fullmatch(line)
            if match is None:
                raise DatasetError(f"{path}: '{line}' is not an image id followed by 1, 0 or -1.")
            if match[2] != "-1":
                tags[match[1]].append(path.stem.removesuffix(suffix))
    return dict(tags)


def _is_class_list(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.stem.endswith(suffixes) and match_header(path, ".txt", _CLASS_LIST_HEADER)


def _parse_image_id(line: str) -> str:
    match = _DEEPLAB_LINE.fullmatch(line)
    return match[1] if match else line
