"""Detects COCO annotations that may be in the coordinates of an image before its EXIF orientation.

wsseg works on images as they are displayed, and COCO does not say which coordinates it uses. The
recorded size tells only if the orientation swaps two sides of different lengths.
"""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import ExifTags, Image

from wsseg_tf.core.errors import UserError
from wsseg_tf.core.json_format import JsonObject
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.datasets.decoding.files import translate_decoder_errors
from wsseg_tf.datasets.decoding.pillow_formats import open_with_pillow
from wsseg_tf.datasets.images import AXIS_SWAPPING_ORIENTATIONS, check_image
from wsseg_tf.datasets.records import ImageFile

_TRANSFORMING_ORIENTATIONS = range(2, 9)
_MAX_EXAMPLE_COUNT = 3
_ORIENTATION_HINT = "remove the EXIF orientation from the image file"


class OrientationReport(NamedTuple):
    """The result of `check_orientations`.

    Attributes:
        errors: By image name, why its annotations cannot be used.
        notes: One warning for the images whose coordinates cannot be determined, or none.
    """

    errors: dict[str, str]
    notes: tuple[str, ...]


def check_orientations(entries: Sequence[tuple[ImageFile, JsonObject]]) -> OrientationReport:
    """Compares the EXIF orientation of each image with the size in its COCO entry."""
    errors = {}
    ambiguous_names = []
    results = parallel_map(_read_orientation, [image for image, _ in entries])
    for (image, entry), result in zip(entries, list(results), strict=True):
        if result is None:
            continue
        orientation, (height, width) = result
        recorded_size = _parse_size(entry)
        is_decidable = orientation in AXIS_SWAPPING_ORIENTATIONS and height != width
        if is_decidable and recorded_size == (width, height):
            errors[image.name] = (
                f"{image.name} is {width} x {height} after its EXIF orientation {orientation}, but"
                f" the COCO file has {height} x {width}, the size before it. Rotate the annotations"
                f" and their size to match, or {_ORIENTATION_HINT}."
            )
        elif not is_decidable or recorded_size != (height, width):
            ambiguous_names.append(image.name)
    return OrientationReport(errors, _format_notes(ambiguous_names))


def _read_orientation(file: ImageFile) -> tuple[int, tuple[int, int]] | None:
    """Returns the orientation and the displayed height and width, or None if it is upright."""
    try:
        content = file.read()
        with translate_decoder_errors(file.name), open_with_pillow(content, file.name) as image:
            # The PNG plugin's override would decode every image.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        if orientation not in _TRANSFORMING_ORIENTATIONS:
            return None
        return orientation, check_image(content, file.name)
    except (UserError, OSError):  # Validation reports an unreadable image.
        return None


def _parse_size(entry: JsonObject) -> tuple[int, int] | None:
    try:
        return int(entry["height"]), int(entry["width"])
    except (KeyError, ValueError, TypeError, OverflowError):
        return None


def _format_notes(image_names: Sequence[str]) -> tuple[str, ...]:
    if not image_names:
        return ()
    examples = ", ".join(image_names[:_MAX_EXAMPLE_COUNT])
    return (
        f"{len(image_names)} of the images, such as {examples}, have an EXIF orientation that"
        " rotates or mirrors them, and their COCO sizes do not show whether the annotations follow"
        " it. They are assumed to. If they were drawn on the stored pixels, the scores are wrong:"
        f" {_ORIENTATION_HINT}.",
    )
