"""The choice of bands in multi-band images, which is the recipe setting `images.bands`."""

import dataclasses
import functools
from collections.abc import Sequence

from wsseg_tf.datasets.decoding.files import open_image_file
from wsseg_tf.datasets.decoding.tiff import encode_tiff
from wsseg_tf.datasets.images import check_bands, convert_to_raster
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.datasets.shards import ValidatedImage


def select_bands(dataset: RawDataset, bands: Sequence[int]) -> RawDataset:
    """Restricts every image of a dataset to some of its bands.

    Args:
        dataset: The dataset as it was read.
        bands: The gray band, or the red, green and blue bands, numbered from 1. If empty, the
            dataset is returned unchanged.

    Returns:
        The dataset, with images that read as lossless, opaque TIFF files of only `bands`. So their
        digests depend on `bands`. Reading one that is corrupt or lacks a band raises
        `DatasetError`.

    Raises:
        ParameterError: If `bands` are not one or three numbers from 1.
    """
    if not bands:
        return dataset
    check_bands(bands)
    images = tuple(
        dataclasses.replace(image, read=functools.partial(_read_bands, image, tuple(bands)))
        for image in dataset.images
    )
    return dataclasses.replace(dataset, images=images)


def format_unused_bands_note(images: Sequence[ValidatedImage]) -> tuple[str, ...]:
    """Returns one note for those of `images` that have unused bands, or none."""
    image_names = [image.name for image in images if image.has_unused_bands]
    if not image_names:
        return ()
    return (
        f"{len(image_names)} of the images, such as {image_names[0]}, have bands that are not used."
        " The model sees those that the file names red, green and blue, or else the first three"
        " (the first, of two). The setting images.bands chooses others, such as [4, 3, 2].",
    )


def _read_bands(image: ImageFile, bands: Sequence[int]) -> bytes:
    content = image.read()
    with open_image_file(content, image.name) as opened:
        return encode_tiff(convert_to_raster(opened).select_bands(bands, image.name))
