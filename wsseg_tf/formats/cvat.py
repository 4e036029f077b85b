"""CVAT's "Segmentation mask 1.1" format."""

import functools
import json
import posixpath
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.classes import BACKGROUND, IGNORE_INDEX, check_class_count, normalize_name
from wsseg_tf.datasets.images import open_image
from wsseg_tf.datasets.mask_decoding import PALETTE
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.formats.cvat_objects import assign_object_ids
from wsseg_tf.formats.file_trees import FileReader
from wsseg_tf.formats.masked_images import MaskedImage, MaskedImages, encode_png

LABEL_MAP_FILE = "labelmap.txt"
_MASK_DIRECTORY = "SegmentationClass"
_IMAGE_LIST_FILE = "ImageSets/Segmentation/default.txt"
# The name under which CVAT shows `IGNORE_INDEX`.
_IGNORED_CLASS = "(unlabelled)"
# No archive in this format can prevent it: the polygons join the centers of the boundary pixels.
_IMPORT_NOTE = (
    "When you import this archive as 'Segmentation mask 1.1', switch off CVAT's 'Convert masks to"
    " polygons'. It is on by default, and erodes every mask and deletes the thinnest."
)

# Name, color, parts and actions. CVAT does not escape the colons in a name.
_LABEL_LINE = re.compile(r"(.+):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(?::[^:]*){0,2}")
# The image list is UTF-8 with stripped lines and comments, and has no escapes.
_UNSUPPORTED_STEM = re.compile(r"^[#\s]|\s$|[\r\n\ud800-\udfff]")


def read_cvat(files: Mapping[str, FileReader], path: Path) -> MaskSet:
    """Reads the class masks of an export.

    Args:
        files: The export's files by relative path. They may lie in a subdirectory, as they do in
            an export that was unpacked and zipped again.
        path: The archive or directory, for error messages.

    Returns:
        The masks by their paths below `SegmentationClass`. They are decoded on demand.

    Raises:
        DatasetError: If there is not exactly one label map, or it is invalid.
    """
    label_maps = [name for name in files if posixpath.basename(name) == LABEL_MAP_FILE]
    if len(label_maps) != 1:
        raise DatasetError(
            f"{path} must hold one {LABEL_MAP_FILE}, as CVAT's 'Segmentation mask 1.1' export does."
            f" It holds {len(label_maps)}."
        )
    (label_map,) = label_maps
    classes, label_by_color = _parse_label_map(files[label_map](), path / label_map)
    prefix = posixpath.join(posixpath.dirname(label_map), _MASK_DIRECTORY, "")
    readers = {
        name.removeprefix(prefix): functools.partial(_read_mask, read, path / name, label_by_color)
        for name, read in files.items()
        if name.startswith(prefix) and name.lower().endswith(".png")
    }
    return MaskSet(classes, readers)


def write_cvat(masked_images: MaskedImages, path: Path) -> list[str]:
    """Writes an archive that CVAT imports, with the images.

    Args:
        masked_images: The images and their masks.
        path: The zip file to create.

    Returns:
        A note on how to import it.

    Raises:
        DatasetError: If the format cannot hold an image's name, or a mask cannot be converted.
    """
    if unsupported := [repr(s) for s in masked_images.stems if _UNSUPPORTED_STEM.search(s)]:
        raise DatasetError(
            "CVAT cannot list a name that starts with '#', starts or ends with a space, or is not"
            " one line of Unicode.",
            hint="Rename these images and their masks:",
            details=unsupported,
        )
    has_ignored_pixels = False
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_IMAGE_LIST_FILE, "".join(f"{stem}\n" for stem in masked_images.stems))
        with masked_images.map_images(_encode_image_files) as results:
            for files, image_has_ignored_pixels in results:
                _write_members(archive, files)
                has_ignored_pixels |= image_has_ignored_pixels
        _write_members(archive, _encode_label_files(masked_images.classes, has_ignored_pixels))
    return [_IMPORT_NOTE]


def _parse_label_map(content: bytes, path: Path) -> tuple[tuple[str, ...], dict[int, int]]:
    """Returns the classes, and the label of each 0xRRGGBB color in the order of the lines."""
    classes = [BACKGROUND]
    label_by_name = {BACKGROUND: 0, _IGNORED_CLASS: IGNORE_INDEX}
    label_by_color = {}
    for line in map(str.strip, content.decode("utf-8-sig", "replace").splitlines()):
        match = _LABEL_LINE.fullmatch(line)
        if not match and (not line or line.startswith("#")):
            continue
        if not match or max(channels := [int(value) for value in match.groups()[1:]]) > 255:
            raise DatasetError(f"{path}: '{line}' is not of the form 'name:red,green,blue::'.")
        name = match[1].strip()
        color = int.from_bytes(channels)
        if color in label_by_color:
            raise DatasetError(
                f"{path}: '{name}' has another label's color.", hint="Change it in CVAT."
            )
        if normalize_name(name) not in label_by_name:
            label_by_name[normalize_name(name)] = len(classes)
            classes.append(name)
        label_by_color[color] = label_by_name[normalize_name(name)]
    check_class_count(len(classes) - 1)
    return tuple(classes), label_by_color


def _read_mask(read: FileReader, path: Path, label_by_color: Mapping[int, int]) -> np.ndarray:
    """Returns uint8 [height, width]. A grayscale mask holds line numbers of the label map."""
    with open_image(read(), str(path)) as image:
        is_grayscale = image.mode == "L"
        if is_grayscale:
            values = np.asarray(image)
            label_by_value = dict(enumerate(label_by_color.values()))
        else:
            values = np.asarray(image.convert("RGB").convert("RGBX")).view(">u4")[..., 0] >> 8
            label_by_value = dict(label_by_color)
    # Unannotated pixels are black, whether or not the label map lists the background.
    label_by_value.setdefault(0, 0)
    table = np.full(1 << 24, -1, np.int16)
    table[list(label_by_value)] = list(label_by_value.values())
    labels: np.ndarray = table[values]
    unknown_values = values[labels < 0]
    if unknown_values.size:
        value = int(unknown_values[0])
        description = value if is_grayscale else tuple(value.to_bytes(3))
        raise DatasetError(
            f"{path} holds the value {description}, which {LABEL_MAP_FILE} does not list."
        )
    return labels.astype(np.uint8)


def _write_members(archive: zipfile.ZipFile, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        archive.writestr(name, content)


def _encode_label_files(classes: Sequence[str], has_ignored_pixels: bool) -> dict[str, str]:
    name_by_label = dict(enumerate(classes))
    if (
        has_ignored_pixels
    ):  # An existing CVAT project rejects an archive with a label that it lacks.
        name_by_label[IGNORE_INDEX] = _IGNORED_CLASS
    names = list(name_by_label.values())
    colors = PALETTE[list(name_by_label)].tolist()
    escaped_names = [_escape_class_name(name) for name in names]
    lines = [
        f"{name}:{red},{green},{blue}::\n"
        for name, (red, green, blue) in zip(escaped_names, colors, strict=True)
    ]
    files = {LABEL_MAP_FILE: "".join(lines)}
    if escaped_names != names:  # CVAT's reader prefers this file, which can hold any name.
        metadata = {"label_map": dict(enumerate(names)), "segmentation_colors": colors}
        files["dataset_meta.json"] = json.dumps(metadata)
    return files


def _escape_class_name(name: str) -> str:
    """The label map has no escapes, so this uses full-width forms. `normalize_name` undoes it."""
    return re.sub("^#", "\N{FULLWIDTH NUMBER SIGN}", name).replace(":", "\N{FULLWIDTH COLON}")


def _encode_image_files(masked_image: MaskedImage) -> tuple[dict[str, bytes], bool]:
    """Returns the archive members of one image, and whether its mask has `IGNORE_INDEX`."""
    file_name, content = masked_image.encode_portable_image()
    labels = masked_image.labels
    object_ids = assign_object_ids(labels)
    files = {
        f"JPEGImages/{file_name}": content,
        f"{_MASK_DIRECTORY}/{masked_image.stem}.png": encode_png(PALETTE[labels]),
        f"SegmentationObject/{masked_image.stem}.png": encode_png(PALETTE[object_ids]),
    }
    return files, IGNORE_INDEX in labels
