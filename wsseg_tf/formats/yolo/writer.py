"""Ultralytics YOLO's segmentation format."""

import functools
from collections.abc import Sequence
from pathlib import Path

import yaml

from wsseg_tf.core.files import write_atomically
from wsseg_tf.formats.masked_images import MaskedImage, MaskedImages
from wsseg_tf.formats.polygon_export import PolygonExport, PolygonObject
from wsseg_tf.formats.validation_split import TRAIN_SPLIT, VALIDATION_SPLIT

_NO_VALIDATION_NOTE = (
    "There is no validation split, because each image is the only one of some class, or has no"
    " object. Ultralytics requires one, so val in data.yaml names the training images, and its"
    " scores are not valid."
)


def write_yolo(masked_images: MaskedImages, path: Path, exact: bool = False) -> list[str]:
    """Writes a dataset with one polygon per connected region of a class.

    Args:
        masked_images: The images and their masks.
        path: The output directory. It receives `images/SPLIT/`, `labels/SPLIT/` and `data.yaml`.
        exact: Keep every region, hole and vertex.

    Returns:
        Notes on the dropped regions and on the split.

    Raises:
        DatasetError: If a mask cannot be converted.
    """
    export = PolygonExport.plan(masked_images, exact)
    encode_files = functools.partial(_encode_image_files, export)
    with masked_images.map_images(encode_files) as files_per_image:
        for files in files_per_image:
            for name, content in files.items():
                write_atomically(path / name, content)
    validation_count = list(export.splits.values()).count(VALIDATION_SPLIT)
    write_atomically(path / "data.yaml", _format_config(masked_images.classes, validation_count))
    if not validation_count:
        return [*export.notes, _NO_VALIDATION_NOTE]
    split_note = f"{validation_count} of the {len(export.splits)} images are the validation split."
    return [*export.notes, split_note]


def _format_config(classes: Sequence[str], validation_count: int) -> str:
    config = {
        "train": f"images/{TRAIN_SPLIT}",
        "val": f"images/{VALIDATION_SPLIT if validation_count else TRAIN_SPLIT}",
        "names": list(classes[1:]),
    }
    # Every string is quoted, since YAML versions disagree on whether a name like 1e3 is a number.
    text: str = yaml.safe_dump(config, default_style='"', allow_unicode=True, sort_keys=False)
    if validation_count:
        return text
    return f"# Point val at other images to get an unbiased score.\n{text}"


def _encode_image_files(export: PolygonExport, masked_image: MaskedImage) -> dict[str, bytes | str]:
    file_name, content = masked_image.encode_portable_image()
    height, width = masked_image.image.size
    objects = export.trace_objects(masked_image.labels)
    lines = "".join(_format_label_line(item, height, width) for item in objects)
    split = export.splits[masked_image.stem]
    label_path = _derive_label_path(f"{split}/{masked_image.stem}")
    return {f"images/{split}/{file_name}": content, label_path: lines}


def _derive_label_path(stem: str) -> str:
    """Ultralytics replaces the last directory `images` with `labels`, even one of the user's."""
    prefix, _, suffix = f"/images/{stem}".rpartition("/images/")
    return f"{prefix}/labels/{suffix}.txt".removeprefix("/")


def _format_label_line(item: PolygonObject, height: int, width: int) -> str:
    """YOLO has no background class, so the first foreground class has the index 0."""
    coordinates = (item.vertices / (width, height)).ravel().tolist()
    return f"{item.label - 1} {' '.join(f'{value:.6f}' for value in coordinates)}\n"
