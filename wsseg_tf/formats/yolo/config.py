"""The files that describe a YOLO dataset: Ultralytics' YAML, and Darknet's or labelImg's lists."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.core.limits import SETTINGS_LIMIT, SizeLimit
from wsseg_tf.core.text import read_lines, read_text
from wsseg_tf.datasets.masks import CLASSES_FILE
from wsseg_tf.formats.annotation_files import (
    list_visible_entries,
    match_header,
    parse_class_name,
    translate_field_errors,
)
from wsseg_tf.formats.yolo.labels import LABEL_FILE, LabelSchema

_YAML_SUFFIXES = (".yaml", ".yml")
_YAML_LIMIT = SizeLimit("a YOLO dataset's YAML", 1)
_YAML_HEADER = re.compile(r"""(^|[{,\r])[ \t]*["']?(names|nc)["']?[ \t]*:""", re.MULTILINE)
_YAML_NULLS = ("", "~", "null", "Null", "NULL", "None")
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test", "minival")
_DARKNET_LINE = re.compile(r"(\w+)\s*=\s*(.+)")
_DARKNET_SETTINGS = ("classes", "names", "backup", "eval", "results", "top", "labels", "map")


@dataclasses.dataclass(frozen=True)
class YoloConfig:
    """A dataset's description.

    Attributes:
        root: The dataset's directory.
        schema: What the label files mean.
        splits: The image directories and list files of each split, as they are stated. If there
            are none, the label files are paired with the images by name.
        base_path: The stated directory that those are relative to.
        omits_empty_labels: Whether an image without a label file is an example of no class, as in
            Ultralytics. Darknet's and labelImg's exports have an empty file for such an image.
    """

    root: Path
    schema: LabelSchema
    splits: Mapping[str, list[str]] = dataclasses.field(default_factory=dict)
    base_path: str = ""
    omits_empty_labels: bool = False


def find_config_files(path: Path) -> list[Path]:
    """Returns the files that could describe a YOLO dataset at `path`, all of the same kind."""
    if not path.is_dir():
        is_config = _is_dataset_yaml(path) or path.suffix == ".names" or path.name == "obj.data"
        return [path] if is_config else []
    entries = list_visible_entries(path)
    if yaml_paths := list(filter(_is_dataset_yaml, entries)):
        return [item for item in yaml_paths if item.stem == "data"] or yaml_paths
    name_lists = [entry for entry in entries if entry.suffix == ".names"]
    if not name_lists:
        candidates = [directory / CLASSES_FILE for directory in [path, *entries]]
        name_lists = list(filter(os.path.isfile, candidates))
        if (path / CLASSES_FILE) in name_lists:
            name_lists = name_lists[:1]
        name_lists = [item for item in name_lists if LABEL_FILE.detect(item.parent)]
    if name_lists and os.path.isfile(path / "obj.data"):
        return name_lists
    return name_lists if name_lists and LABEL_FILE.detect(path) else []


def read_config(path: Path) -> YoloConfig:
    """Reads the description of the dataset at `path`, for which `find_config_files` finds one.

    Raises:
        DatasetError: If it is invalid, or there are several that differ.
        StorageError: If it is too large, or is not Unicode text.
    """
    config_paths = find_config_files(path)
    root = path if path.is_dir() else path.parent
    first_config, *other_configs = (_read_config_file(item, root) for item in config_paths)
    if any(config != first_config for config in other_configs):
        names = ", ".join(item.relative_to(root).as_posix() for item in config_paths)
        raise DatasetError(f"{path} holds several YOLO datasets ({names}). Give the path of one.")
    return first_config


def _is_dataset_yaml(path: Path) -> bool:
    return any(match_header(path, suffix, _YAML_HEADER) for suffix in _YAML_SUFFIXES)


def _read_config_file(path: Path, root: Path) -> YoloConfig:
    if path.suffix.lower() in _YAML_SUFFIXES:
        return _read_yaml(path)
    schema = LabelSchema(_read_class_list(root / "obj.names" if path.suffix == ".data" else path))
    if not (root / "obj.data").is_file():
        return YoloConfig(root, schema)
    matches = map(_DARKNET_LINE.fullmatch, read_lines(root / "obj.data", SETTINGS_LIMIT))
    splits = {m[1]: [m[2]] for m in filter(None, matches) if m[1] not in _DARKNET_SETTINGS}
    return YoloConfig(root, schema, splits)


def _read_class_list(path: Path) -> dict[int, str]:
    if not path.is_file():
        raise DatasetError(f"{path} is missing. Its line n must name the class index n.")
    names = [line.strip() for line in read_text(path, SETTINGS_LIMIT).strip().splitlines()]
    if "" in names:
        raise DatasetError(
            f"{path} has a blank line after '{names[names.index('') - 1]}', so the class indices"
            " after it are ambiguous. Delete the line, or name its class."
        )
    return dict(enumerate(names))


def _read_yaml(path: Path) -> YoloConfig:
    try:
        # This loader builds only strings, lists and mappings, so `no` and `007` stay class names.
        content = yaml.load(read_text(path, _YAML_LIMIT), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid YAML ({' '.join(str(error).split())}).") from error
    with translate_field_errors(path):
        schema = LabelSchema(_parse_class_names(content), has_keypoints="kpt_shape" in content)
        splits = {key: paths for key in _SPLIT_KEYS if (paths := _parse_paths(content.get(key)))}
        base_path = "".join(_parse_paths(content.get("path")))
    if not splits:
        raise DatasetError(f"{path} names no images under train, val or test.")
    return YoloConfig(path.parent, schema, splits, base_path, omits_empty_labels=True)


def _parse_class_names(content: Mapping[str, Any]) -> dict[int, str]:
    names = content["names"]
    if not isinstance(names, list | dict):
        raise ValueError("names must be a list, or a mapping from class indices")
    items = enumerate(names) if isinstance(names, list) else names.items()
    class_names = {int(index): parse_class_name(name) for index, name in items}
    if content.get("nc", "") not in _YAML_NULLS and float(content["nc"]) != len(class_names):
        raise ValueError(f"nc is {content['nc']}, but names has {len(class_names)} entries")
    return class_names


def _parse_paths(value: Any) -> list[str]:
    paths = value if isinstance(value, list) else [value or ""]
    return [path.strip() for path in paths if path not in _YAML_NULLS]
