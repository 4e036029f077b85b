"""Maps samples of any numeric type to 8 bits, from the image's values alone.

A file rarely declares its white level: 10-bit and 12-bit cameras write 16-bit files, and floats
have any unit. The first of these rules that applies gives the values of black and white:

1. The values are 8-bit levels times a constant of `LEVEL_STEPS`: that scaling is undone.
2. They fill enough of a standard range, such as 0..4095 or 0..1: that range is used, so that dim
   and bright images from one camera stay dim and bright.
3. Otherwise their own range is stretched.

All channels share one linear mapping, which preserves hue. `exporters.intensity` implements the
same rules for uint16 in graph ops.
"""

import math

import numpy as np

INTEGER_WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)
# The distance between 8-bit levels after conversion to 16, 14, 12, 10 or 8 bits, by ratio or by
# shift, and to 0..1. Descending, because multiples of 16 are also multiples of 4.
LEVEL_STEPS = (257, 256, 16383 / 255, 64, 4095 / 255, 16, 1023 / 255, 4, 1, 1 / 255)
# Fewer distinct values can be multiples of a step by chance.
MIN_LEVEL_COUNT = 16
# The fraction of a standard range that the values must span.
MIN_SPAN_FRACTION = 1 / 8
# At each end of the sorted values, one in this many may be a hot or dead pixel.
VALUES_PER_OUTLIER = 1000
# Rule 3 ignores the values that lie more than this many spans outside the robust range.
OUTLIER_DISTANCE = 0.5
# The range is estimated on a regular grid of at most about this many pixels.
SAMPLED_PIXEL_COUNT = 2**18

# By white level. Physical quantities often lie in 0..255 by chance, so that range needs more.
_FLOAT_MIN_SPAN_FRACTIONS = {1: MIN_SPAN_FRACTION, 255: 1 / 2}
# Noise and resampling give values slightly below 0.
_MAX_UNDERSHOOT_FRACTION = 1 / 16
_NO_DATA_VALUES = (-9999, -32767, -32768, -99999)
# Covers the extremes of float32 and float64, and the fill values of netCDF and CMIP.
_MIN_NO_DATA_MAGNITUDE = 1e19
_VALUES_PER_STRIP = 2**20


def scale_to_8_bits(samples: np.ndarray, valid_mask: np.ndarray | None = None) -> np.ndarray:
    """Maps an image to 8 bits. Values outside its range are clipped, and no-data values are black.

    Args:
        samples: Integers or floats, [height, width, channels]. uint8 is returned unchanged.
        valid_mask: bool [height, width]. Only these pixels determine the range.

    Returns:
        uint8, of the same shape.
    """
    if samples.dtype == np.uint8:
        return samples
    black_level, step = _estimate_levels(_sample_values(samples, valid_mask), samples.dtype)
    pixels = np.empty(samples.shape, np.uint8)
    strip_height = _VALUES_PER_STRIP // samples[0].size + 1
    for top in range(0, len(samples), strip_height):
        values = _convert_to_float64(samples[top : top + strip_height])
        values[_find_no_data(values)] = black_level
        pixels[top : top + strip_height] = ((values - black_level) / step).round().clip(0, 255)
    return pixels


def _sample_values(samples: np.ndarray, valid_mask: np.ndarray | None) -> np.ndarray:
    """Returns the ascending float64 values of a grid of pixels, without no-data values."""
    stride = math.ceil(math.sqrt(samples.shape[0] * samples.shape[1] / SAMPLED_PIXEL_COUNT))
    grid = samples[::stride, ::stride]
    if valid_mask is not None:
        grid = grid[valid_mask[::stride, ::stride]]
    if grid.dtype.kind != "f":  # The type's maximum is saturated or a fill value.
        grid = grid[grid != np.iinfo(grid.dtype).max]
    values = _convert_to_float64(grid)
    return _remove_negative_marker(np.sort(values[~_find_no_data(values)]))


def _remove_negative_marker(values: np.ndarray) -> np.ndarray:
    """A value such as -999 marks missing data if it is isolated, and no other one is negative."""
    negative_count = np.count_nonzero(values < 0)
    if not 0 < negative_count < len(values) or values[0] != values[negative_count - 1]:
        return values
    high = values[-1 - len(values) // VALUES_PER_OUTLIER]
    gap = values[negative_count] - values[0]
    return values[negative_count:] if gap > _MAX_UNDERSHOOT_FRACTION * high else values


def _convert_to_float64(samples: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # Casting a signaling NaN warns.
        return samples.astype(np.float64)


def _find_no_data(values: np.ndarray) -> np.ndarray:
    is_finite = np.abs(values) < _MIN_NO_DATA_MAGNITUDE  # False for NaN.
    return np.asarray(~is_finite | np.isin(values, _NO_DATA_VALUES))


def _estimate_levels(values: np.ndarray, dtype: np.dtype) -> tuple[float, float]:
    """Returns the value of black, and the distance between two 8-bit levels."""
    if not values.size:
        return 0, 1
    outlier_count = min(len(values) // VALUES_PER_OUTLIER + 1, (len(values) - 1) // 4)
    inliers = values[outlier_count : len(values) - outlier_count]
    if inliers[0] == inliers[-1]:  # The outliers are all that the image shows.
        inliers = values
    low = inliers[0]
    high = inliers[-1]

    if values[0] >= 0 and (step := _find_level_step(np.unique(inliers))):
        return 0, step
    if white_level := _find_white_level(low, high, dtype):
        return 0, white_level / 255
    if low == high:
        return low, 1
    margin = OUTLIER_DISTANCE * (high - low)
    inliers = values[(values >= low - margin) & (values <= high + margin)]
    return inliers[0], (inliers[-1] - inliers[0]) / 255


def _find_level_step(levels: np.ndarray) -> float | None:
    """Rule 1. `levels` are the distinct values, ascending from at least 0."""
    if levels[-1] <= 65535 and not (levels % 257).any():
        return 257
    if not MIN_LEVEL_COUNT <= len(levels) <= 256:
        return None
    for step in LEVEL_STEPS:
        indices = (levels / step).round()
        # A conversion to integers rounds or truncates.
        tolerance = 1 if step > 1 else step / 1000
        is_exact = (np.abs(levels - indices * step) < tolerance).all()
        if is_exact and indices[-1] <= 255 and np.diff(indices).all():
            return step
    return None


def _find_white_level(low: float, high: float, dtype: np.dtype) -> int | None:
    """Rule 2. A constant image has no span, and keeps its brightness."""
    min_span_fractions = dict.fromkeys(INTEGER_WHITE_LEVELS, MIN_SPAN_FRACTION)
    if dtype.kind == "f":
        min_span_fractions = _FLOAT_MIN_SPAN_FRACTIONS
    white_level = next((level for level in min_span_fractions if level >= high), None)
    if white_level is None or low < -_MAX_UNDERSHOOT_FRACTION * white_level:
        return None
    if 0 < high - low < min_span_fractions[white_level] * white_level:
        return None
    return white_level
