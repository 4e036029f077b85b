"""The class masks of a VOC root, whose labels PASCAL, a class list or CVAT's label map names."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from wsseg_tf.core.limits import IMAGE_LIMIT
from wsseg_tf.datasets.masks import CLASSES_FILE, build_mask_set, find_mask_files, read_classes
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.formats.annotation_files import match_header
from wsseg_tf.formats.cvat import LABEL_MAP_FILE, read_cvat

MASK_DIRECTORY = "SegmentationClass"

_AUGMENTED_MASK_DIRECTORY = "SegmentationClassAug"
_LABEL_COLOR = re.compile(r":\s*\d+\s*,\s*\d+\s*,\s*\d+")
_LABELME_CLASSES_FILE = "class_names.txt"
# Older versions of labelme write their PNGs here, and NumPy arrays to `MASK_DIRECTORY`.
_LABELME_MASK_DIRECTORY = "SegmentationClassPNG"


def list_mask_directories(root: Path) -> list[Path]:
    """Returns the directories of class masks that exist in `root`, in order of precedence."""
    names = (_LABELME_MASK_DIRECTORY, MASK_DIRECTORY, _AUGMENTED_MASK_DIRECTORY)
    return [root / name for name in names if (root / name).is_dir()]


def find_class_list(root: Path) -> Path | None:
    """Returns the file that names the indices of the masks in `root`, if there is one."""
    names = (CLASSES_FILE, f"{MASK_DIRECTORY}/{CLASSES_FILE}", _LABELME_CLASSES_FILE)
    return next((root / name for name in names if (root / name).is_file()), None)


def has_label_map(root: Path) -> bool:
    """Returns whether `root` is CVAT's export. Other tools' `labelmap.txt` has no colors."""
    return match_header(root / LABEL_MAP_FILE, ".txt", _LABEL_COLOR)


def read_named_masks(root: Path, image_names: Sequence[str]) -> MaskSet | None:
    """Finds the masks of images, if the root names their classes.

    Returns:
        The masks that exist, by image name. None if there are none, or no file names the classes.

    Raises:
        DatasetError: If the class list or the label map is invalid.
    """
    paths = find_mask_files(list_mask_directories(root), image_names)
    if not paths:
        return None
    if class_list := find_class_list(root):
        return build_mask_set(read_classes(class_list), paths)
    if not has_label_map(root):
        return None
    file_names = {name: path.relative_to(root).as_posix() for name, path in paths.items()}
    files = {
        file_name: functools.partial(IMAGE_LIMIT.read, root / file_name)
        for file_name in (LABEL_MAP_FILE, *file_names.values())
    }
    stored = read_cvat(files, root)
    keys = {name: file.removeprefix(f"{MASK_DIRECTORY}/") for name, file in file_names.items()}
    readers = {name: stored.masks[key] for name, key in keys.items() if key in stored.masks}
    return MaskSet(stored.classes, readers)
