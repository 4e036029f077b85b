"""Cutouts: each class of each image as a cropped PNG that is transparent elsewhere."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wsseg_tf.core.files import write_atomically
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.formats.masked_images import MaskedImage, MaskedImages, encode_png
from wsseg_tf.formats.regions import Region, find_class_regions

# Characters that some file system forbids, hides or drops, and the escape character itself.
_UNSAFE_CHARACTER = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|\.$')


def write_cutouts(masked_images: MaskedImages, path: Path) -> list[str]:
    """Writes `CLASS/STEM.png` for each foreground class in each mask.

    Args:
        masked_images: The images and their masks.
        path: The output directory. Unsafe characters in class names are percent-encoded.

    Returns:
        No notes, since cutouts need no warning.

    Raises:
        DatasetError: If a mask cannot be converted.
    """
    class_directories = [_escape_directory_name(name) for name in masked_images.classes]
    encode_cutouts = functools.partial(_encode_cutouts, class_directories)
    with masked_images.map_images(encode_cutouts) as files_per_image:
        for files in files_per_image:
            for name, content in files.items():
                write_atomically(path / name, content)
    return []


def _escape_directory_name(name: str) -> str:
    return _UNSAFE_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", name)


def _encode_cutouts(
    class_directories: Sequence[str], masked_image: MaskedImage
) -> dict[str, bytes]:
    pixels = decode_image(masked_image.image.read(), masked_image.image.name)
    files = {}
    for region in find_class_regions(masked_image.labels):
        name = f"{class_directories[region.label]}/{masked_image.stem}.png"
        files[name] = encode_png(_crop_region(pixels, region))
    return files


def _crop_region(pixels: np.ndarray, region: Region) -> np.ndarray:
    """Returns RGBA. Transparent pixels are zeroed, so that the file does not leak their colors."""
    height, width = region.mask.shape
    cutout = np.full((height, width, 4), 255, np.uint8)
    cutout[..., :3] = pixels[region.slices]
    cutout *= region.mask[..., None]
    return cutout
