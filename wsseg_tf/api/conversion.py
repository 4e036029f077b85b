"""Masks in a format that annotation and training tools import."""

import dataclasses
from pathlib import Path

from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.formats.data_source import DataSource, read_untagged_images
from wsseg_tf.pipelines.conversion import get_output_format, pair_masks_with_images


@dataclasses.dataclass(frozen=True)
class Conversion:
    """The result of `convert`.

    Attributes:
        path: The file or directory that was written.
        photos: The number of images in it.
        notes: Warnings about omitted inputs, and instructions for importing the output.
    """

    path: Path
    photos: int
    notes: list[str]


def convert(
    masks: str | Path,
    images: str | Path | DataSource,
    out: str | Path,
    *,
    to: str,
    exact: bool = False,
    skip_bad: bool = False,
    progress: ProgressCallback | None = None,
) -> Conversion:
    """Writes the images that have a mask in another format. It replaces no file.

    Args:
        masks: A mask directory with its `classes.txt`, or an annotation tool's export.
        images: An image, a directory of images, or a dataset, whose tags are not used.
        out: A new file for `coco` and `cvat`; a new or empty directory for `yolo` and `cutouts`.
        to: One of those four formats.
        exact: Make the polygons of `coco` and `yolo` reproduce every pixel. By default, regions
            and holes that are tiny for their class are removed, and polygons are simplified. The
            other formats are always exact.
        skip_bad: Leave out missing and corrupt images, instead of raising.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        The output path, the image count and the warnings.

    Raises:
        ParameterError: If `to` is unknown.
        OutputExistsError: If `out` exists, and is not an empty directory.
        DatasetError: If no mask matches an image, or an image or a mask cannot be used.
    """
    path = Path(out).expanduser()
    output_format = get_output_format(to, exact)
    output_format.check_output(path)
    if isinstance(images, DataSource) and images.skip_bad:
        skip_bad = True
    with report_progress(progress):
        dataset = read_untagged_images(images)
        masked_images, notes = pair_masks_with_images(Path(masks).expanduser(), dataset, skip_bad)
        notes += output_format.write(masked_images, path)
    return Conversion(path, len(masked_images.images), notes)
