"""The input of every annotation writer: images, each with its mask."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image

from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.images import convert_to_rgb_array, open_image
from wsseg_tf.datasets.masks import check_mask_size, derive_mask_names
from wsseg_tf.datasets.records import MaskSet
from wsseg_tf.datasets.shards import ValidatedImage
from wsseg_tf.datasets.validation import map_collecting_errors
from wsseg_tf.formats.image_metadata import strip_jpeg_metadata, strip_png_metadata

_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class MaskedImage:
    """One image with its decoded mask.

    Attributes:
        image: The image.
        stem: A relative path without extension, unique among the images.
        labels: The mask, uint8 [height, width], of the image's size.
    """

    image: ValidatedImage
    stem: str
    labels: np.ndarray

    def encode_portable_image(self) -> tuple[str, bytes]:
        """Returns a JPEG or PNG without metadata, which every tool displays aligned with the mask.

        Tools disagree on EXIF orientation, transparency, CMYK and 16 bits, so such images are
        re-encoded. Others keep their compressed pixels.

        Returns:
            `stem` with the extension of the format, and the encoded file.

        Raises:
            DatasetError: If the image has changed since it was validated.
        """
        content = self.image.read()
        with open_image(content, self.image.name) as image:
            is_jpeg = image.format in ("JPEG", "MPO")
            strip_metadata = strip_jpeg_metadata if is_jpeg else strip_png_metadata
            if _is_portable(image) and (stripped := strip_metadata(content)):
                content = stripped
            else:
                pixels = convert_to_rgb_array(image)
                content = _encode_jpeg(pixels) if is_jpeg else encode_png(pixels)
        suffix = ".jpg" if is_jpeg else ".png"
        return self.stem + suffix, content


class MaskedImages:
    """Images with lazily read masks.

    Attributes:
        images: The images.
        classes: The classes that the masks index, starting with the background.
        stems: Each image's `MaskedImage.stem`.
    """

    def __init__(self, images: Sequence[ValidatedImage], masks: MaskSet) -> None:
        """Pairs `images` with `masks`, which must have a mask for each of them.

        Raises:
            DatasetError: If two images would have the same stem.
        """
        self.images = images
        self.classes = masks.classes
        mask_names = derive_mask_names([image.name for image in images])
        self.stems = [name.removesuffix(".png") for name in mask_names]
        self._masks = masks

    @contextlib.contextmanager
    def map_images(
        self, function: Callable[[MaskedImage], _Result], phase: str = "Converting masks"
    ) -> Iterator[Iterator[_Result]]:
        """Applies `function` to each image in parallel. The block is one progress phase.

        Args:
            function: Runs on worker threads.
            phase: The name of the progress phase.

        Yields:
            An iterator over the results, in order. After the last image it raises one
            `DatasetError` that lists every mask that is corrupt or has the wrong size.
        """

        def convert_image(index: int) -> _Result:
            return function(self._load_image(index))

        with track_phase(phase, len(self.images)):
            yield map_collecting_errors(
                convert_image, range(len(self.images)), "of the masks cannot be converted:"
            )

    def _load_image(self, index: int) -> MaskedImage:
        image = self.images[index]
        labels = self._masks.masks[image.name]()
        check_mask_size(image.name, labels.shape, image.size)
        return MaskedImage(image, self.stems[index], labels)


def encode_png(pixels: np.ndarray) -> bytes:
    """Returns uint8 [height, width, 3 or 4] `pixels` as a PNG."""
    return _encode_pixels(pixels, "PNG", compress_level=3)


def _encode_jpeg(pixels: np.ndarray) -> bytes:
    return _encode_pixels(pixels, "JPEG", quality=95)


def _encode_pixels(pixels: np.ndarray, file_format: str, **options: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format, **options)
    return file.getvalue()


def _is_portable(image: Image.Image) -> bool:
    return (
        image.format in ("JPEG", "MPO", "PNG")
        and image.mode in ("RGB", "L")
        and not image.has_transparency_data
        and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    )
