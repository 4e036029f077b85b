"""Directories that lie between the path that a user names and the dataset: splits and wrappers."""

from collections.abc import Collection, Sequence
from pathlib import Path

from wsseg_tf.core.errors import ParameterError, suggest_match
from wsseg_tf.datasets.classes import normalize_name
from wsseg_tf.formats.class_directories import list_class_directories, list_image_directories
from wsseg_tf.formats.directory_names import parse_split_directory


def list_split_directories(root: Path, class_tags: Collection[str] = ()) -> list[str]:
    """Returns the subdirectories of `root` that are splits, if it is divided into splits.

    One such name beside other directories does not suffice, since `train` is a class of VOC.
    Directories with any names may be splits if all have the same class directories.
    Directories that `class_tags` names are never splits.
    """
    class_names = set(map(normalize_name, class_tags))
    directories = list_image_directories(root)
    splits = [
        name
        for name in directories
        if parse_split_directory(name) and normalize_name(name) not in class_names
    ]
    has_declared_class = not class_names.isdisjoint(map(normalize_name, directories))
    if not has_declared_class and _share_class_directories(root, directories):
        return directories
    if len(splits) != 1 or splits == directories:
        return splits
    # Class directories in `train` show that it is a split, unless its siblings are divided too.
    divided = [name for name in directories if len(list_image_directories(root / name)) > 1]
    return splits if divided == splits and parse_split_directory(splits[0]) == "train" else []


def select_split_directory(root: Path, splits: Sequence[str], requested: str) -> str:
    """Returns the one of `splits` that `requested` spells in any way, as "train" does `Training`.

    Raises:
        ParameterError: If there is not exactly one.
    """
    for normalize in (str, normalize_name, parse_split_directory):
        matches = [name for name in splits if normalize(name) == normalize(requested)]
        if len(matches) == 1:
            return matches[0]
    raise ParameterError(f"{root} has no split '{requested}'. {suggest_match(requested, splits)}")


def _share_class_directories(root: Path, directories: Sequence[str]) -> bool:
    if len(directories) < 2:
        return False
    shared_names = set(list_class_directories(root / directories[0]))
    for name in directories[1:]:
        if len(shared_names) > 1:
            shared_names.intersection_update(list_class_directories(root / name))
    return len(shared_names) > 1
