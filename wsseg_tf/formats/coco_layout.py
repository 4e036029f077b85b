"""Finds the COCO file of a dataset: a file, a directory that has one, or Roboflow's splits."""

import re
from pathlib import Path

from wsseg_tf.core.errors import DatasetError, ParameterError, suggest_match
from wsseg_tf.formats.errors import AmbiguousDatasetError

_ROBOFLOW_FILE = "_annotations.coco.json"
# JSON files in a directory are often unrelated, so they count only under conventional names.
_NAME_KEYWORDS = ("annotations", "instances", "coco")
_SNIFF_LENGTH = 2**16
_OBJECT_START = re.compile(r"\s*\{")
_SECTION_KEY = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_ENTRY_KEY = re.compile(r'"(file_name|category_id|supercategory|segmentation)"\s*:')
_VALIDATION_ALIASES = ("val", "valid", "validation")


def is_coco_dataset(path: Path) -> bool:
    """Returns whether `path` is a COCO file, or a directory in which `find_coco_file` finds one."""
    if path.is_dir():
        return bool(_list_coco_files(path) or list_coco_splits(path))
    return _is_coco_file(path)


def list_coco_splits(path: Path) -> list[str]:
    """Returns the subdirectories that have Roboflow's file, unless `path` has a file of its own."""
    if not path.is_dir() or _list_coco_files(path):
        return []
    return sorted(file.parent.name for file in path.glob(f"[!.]*/{_ROBOFLOW_FILE}"))


def find_coco_file(path: Path, split: str | None) -> Path:
    """Returns the annotation file to read.

    Args:
        path: A file, or a directory for which `is_coco_dataset` is True.
        split: One of `list_coco_splits(path)`, where `val` also selects `valid`. None selects the
            only one.

    Raises:
        ParameterError: If `split` is unknown.
        AmbiguousDatasetError: If `split` is None, and there are several splits.
        DatasetError: If the directory has several COCO files, or none.
    """
    if splits := list_coco_splits(path):
        return path / _select_split(path, splits, split) / _ROBOFLOW_FILE
    if split is not None:
        raise ParameterError(f"{path} has no splits.", hint="Omit `split`.")
    if not path.is_dir():
        return path
    files = _list_coco_files(path)
    if not files:
        raise DatasetError(f"{path} has no COCO file.")
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise DatasetError(f"{path} has several COCO files ({names}).", hint="Name one in `data`.")
    return files[0]


def _select_split(root: Path, splits: list[str], requested: str | None) -> str:
    if requested is None:
        if len(splits) > 1:
            raise AmbiguousDatasetError(
                f"{root} has several splits: {', '.join(splits)}.", hint="Select one with `split`."
            )
        return splits[0]
    aliases = _VALIDATION_ALIASES if requested in _VALIDATION_ALIASES else ()
    for name in (requested, *aliases):
        if name in splits:
            return name
    raise ParameterError(f"{root} has no split '{requested}'. {suggest_match(requested, splits)}")


def _list_coco_files(directory: Path) -> list[Path]:
    paths = sorted([*directory.glob("[!.~]*"), *directory.glob("annotations/[!.]*")])
    return [
        path
        for path in paths
        if any(keyword in str(path.relative_to(directory)).lower() for keyword in _NAME_KEYWORDS)
        and _is_coco_file(path)
    ]


def _is_coco_file(path: Path) -> bool:
    """One section of a large file may fill all the text that is read, so its keys count too."""
    try:
        if path.suffix.lower() != ".json" or not path.is_file():
            return False
        with path.open("rb") as file:
            text = file.read(_SNIFF_LENGTH).decode("utf-8-sig", "replace")
    except OSError:
        return False
    sections = set(_SECTION_KEY.findall(text))
    if not _OBJECT_START.match(text) or not sections:
        return False
    return len(sections) > 1 or _ENTRY_KEY.search(text) is not None
