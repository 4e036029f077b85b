"""Images that Pillow cannot hold: any number of bands, of any numeric type."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.decoding.intensity import scale_to_8_bits

_MIN_OPAQUE_FRACTION = 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class Raster:
    """An image's stored samples, and how to display them.

    Attributes:
        samples: Integers or floats, [height, width, bands].
        color_bands: The index of the gray band, or the indices of red, green and blue.
        alpha: The opacity that one of the other bands holds, uint8 [height, width].
        is_premultiplied: Whether the colors are multiplied by `alpha`.
        is_inverted: Whether the lowest value is white.
        no_data_value: The declared value of missing samples.
        orientation: The EXIF orientation, not yet applied.
    """

    samples: np.ndarray
    color_bands: tuple[int, ...]
    alpha: np.ndarray | None = None
    is_premultiplied: bool = False
    is_inverted: bool = False
    no_data_value: float | None = None
    orientation: int = 1

    @property
    def band_count(self) -> int:
        """The number of bands, including alpha."""
        return int(self.samples.shape[2])

    @property
    def has_unused_bands(self) -> bool:
        """Whether a band is neither a color nor the opacity."""
        return self.band_count > len(self.color_bands) + (self.alpha is not None)

    def select_bands(self, bands: Sequence[int], name: str) -> "Raster":
        """Returns an opaque raster of only `bands`, which are one or three numbers from 1.

        Raises:
            DatasetError: If the image `name` lacks one of them.
        """
        if max(bands) > self.band_count:
            raise DatasetError(
                f"{name}: has no band {max(bands)}. Its band count is {self.band_count}."
            )
        return dataclasses.replace(
            self,
            samples=self.samples[..., [band - 1 for band in bands]],
            color_bands=tuple(range(len(bands))),
            alpha=None,
            is_premultiplied=False,
        )

    def render_image(self) -> Image.Image:
        """Returns an 8-bit image in the mode L, LA, RGB or RGBA, with `orientation` in its EXIF."""
        colors = self.samples
        if self.color_bands != tuple(range(self.band_count)):
            colors = colors[..., list(self.color_bands)]
        pixels = self._scale_colors(colors)
        if self.alpha is not None:
            pixels = np.dstack([pixels, self.alpha])
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if self.is_premultiplied:
            premultiplied_mode = image.mode.replace("A", "a")
            image = Image.merge(premultiplied_mode, image.split()).convert(image.mode)
        image.getexif()[ExifTags.Base.Orientation] = self.orientation
        return image

    def _scale_colors(self, colors: np.ndarray) -> np.ndarray:
        valid_mask = None if self.alpha is None else self.alpha > 0
        is_missing = None
        if self.no_data_value is not None and colors.dtype != np.uint8:
            with np.errstate(over="ignore"):  # The value is cast to the samples' float type.
                is_missing = colors == self.no_data_value
            is_complete = np.logical_not(is_missing.any(axis=2))
            valid_mask = is_complete if valid_mask is None else valid_mask & is_complete
        pixels = scale_to_8_bits(colors, valid_mask)
        if self.is_inverted:
            pixels = 255 - pixels
        if is_missing is not None:
            pixels[is_missing] = 0
        return pixels


def get_default_color_bands(band_count: int) -> tuple[int, ...]:
    """Returns the indices of the first three bands, or of the first one if there are fewer."""
    return (0, 1, 2) if band_count >= 3 else (0,)


def convert_to_alpha(band: np.ndarray) -> np.ndarray | None:
    """Interprets a band that is tagged as alpha.

    GDAL tags the fourth band of an 8-bit TIFF as alpha by default, also if it is near infrared. In
    a real alpha band, most of the visible pixels have the same, highest opacity.

    Args:
        band: Integers or floats, [height, width]. Unless it is uint8, its maximum is opaque.

    Returns:
        The opacity, uint8 [height, width], or None if the band holds a measurement.
    """
    max_value = band.max()
    opaque_count = np.count_nonzero(band == max_value)
    if not np.isfinite(max_value) or opaque_count < _MIN_OPAQUE_FRACTION * np.count_nonzero(band):
        return None
    return scale_alpha(band, max_value)


def scale_alpha(band: np.ndarray, opaque_value: float) -> np.ndarray:
    """Returns the opacity `band`, in 0..`opaque_value`, as uint8. uint8 is returned unchanged."""
    if band.dtype == np.uint8:
        return band
    opacity = band.clip(0, opaque_value) / np.float32(opaque_value or 1)
    return np.asarray((np.nan_to_num(opacity) * 255).round(), np.uint8)
