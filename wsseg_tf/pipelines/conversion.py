"""Writes masks in an annotation format.

The output appears only when it is complete. It replaces nothing, not even an earlier conversion,
because these formats are meant to be edited.
"""

import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path

from wsseg_tf.artifacts.mask_store import mark_as_output
from wsseg_tf.core.errors import DatasetError, OutputExistsError, ParameterError, suggest_match
from wsseg_tf.datasets.discovery import MASK_MANIFEST_FILE
from wsseg_tf.datasets.records import RawDataset
from wsseg_tf.datasets.validation import select_valid_images
from wsseg_tf.formats.annotated_masks import match_masks
from wsseg_tf.formats.coco import write_coco
from wsseg_tf.formats.cutouts import write_cutouts
from wsseg_tf.formats.cvat import write_cvat
from wsseg_tf.formats.masked_images import MaskedImages
from wsseg_tf.formats.output_staging import OUTPUT_EXISTS_HINT, stage_new_entries, stage_new_file
from wsseg_tf.formats.yolo.writer import write_yolo


@dataclasses.dataclass(frozen=True)
class OutputFormat:
    """A writer that returns notes for the user, and whether it writes a directory or one file."""

    write_content: Callable[[MaskedImages, Path], list[str]]
    is_directory: bool

    def check_output(self, path: Path) -> None:
        """Raises `OutputExistsError` unless `path` is free, or is a suitable empty directory."""
        if not path.is_dir():
            if os.path.lexists(path):
                raise OutputExistsError(f"{path} exists.", hint=OUTPUT_EXISTS_HINT)
        elif not self.is_directory:
            raise OutputExistsError(
                f"{path} is a directory, and this format is one file.", hint="Name it in `out`."
            )
        elif any(path.glob("[!.]*")) or (path / MASK_MANIFEST_FILE).exists():
            raise OutputExistsError(f"{path} is not empty.", hint=OUTPUT_EXISTS_HINT)

    def write(self, masked_images: MaskedImages, path: Path) -> list[str]:
        """Writes the output atomically, and returns the notes of `write_content`.

        Raises:
            OutputExistsError: If `path` has been created or filled in the meantime.
        """
        stage_output = stage_new_entries if self.is_directory else stage_new_file
        with stage_output(path) as staged_path:
            notes = self.write_content(masked_images, staged_path)
            if self.is_directory:
                mark_as_output(staged_path)
            self.check_output(path)
        return notes


def get_output_format(name: str, exact: bool = False) -> OutputFormat:
    """Returns the format called `name`. `exact` affects only the formats that store polygons.

    Raises:
        ParameterError: If there is no such format.
    """
    output_formats = {
        "coco": OutputFormat(functools.partial(write_coco, exact=exact), is_directory=False),
        "cvat": OutputFormat(write_cvat, is_directory=False),
        "yolo": OutputFormat(functools.partial(write_yolo, exact=exact), is_directory=True),
        "cutouts": OutputFormat(write_cutouts, is_directory=True),
    }
    if name not in output_formats:
        raise ParameterError(f"Unknown format '{name}'. {suggest_match(name, output_formats)}")
    return output_formats[name]


def pair_masks_with_images(
    mask_path: Path, dataset: RawDataset, skip_bad: bool
) -> tuple[MaskedImages, list[str]]:
    """Finds the images of `dataset` that have a mask.

    Args:
        mask_path: A mask directory, or CVAT's export.
        dataset: The images.
        skip_bad: Leave out missing and corrupt images, instead of raising.

    Returns:
        The pairs, and notes on what was left out.

    Raises:
        DatasetError: If no mask matches an image, or an image cannot be used.
    """
    masks, unmatched = match_masks(mask_path, dataset.images)
    if not masks.masks:
        raise DatasetError(f"None of the masks in {mask_path} matches an image:", details=unmatched)
    matched = tuple(image for image in dataset.images if image.name in masks.masks)
    images, _ = select_valid_images(dataclasses.replace(dataset, images=matched), skip_bad)
    omitted_counts = {
        "images have no mask": len(dataset.images) - len(matched),
        "images cannot be read": len(dataset.errors) + len(matched) - len(images),
        "masks match no image": len(unmatched),
    }
    notes = [
        f"{count} of the {reason}, and are left out."
        for reason, count in omitted_counts.items()
        if count
    ]
    return MaskedImages(images, masks), notes
