"""The regions of a mask. Each is cropped to its box, so that small ones are cheap."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import scipy.ndimage

from wsseg_tf.datasets.classes import MAX_CLASS_COUNT

# Filling holes enlarges a region by at most this fraction, so that a mesh remains a mesh.
_MAX_FILLED_FRACTION = 0.05


@dataclasses.dataclass(frozen=True)
class Region:
    """A set of pixels of one class.

    Attributes:
        label: The class index.
        top: The first row of the bounding box.
        left: Its first column.
        mask: bool [box_height, box_width], True on the region.
    """

    label: int
    top: int
    left: int
    mask: np.ndarray

    @property
    def area(self) -> int:
        """The number of pixels."""
        return int(np.count_nonzero(self.mask))

    @property
    def slices(self) -> tuple[slice, slice]:
        """The bounding box, as an index into the image."""
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


class Hole(NamedTuple):
    """A hole's value in the index map of `find_holes`, its pixel count, and its rows in the map."""

    component: int
    area: int
    rows: range


def find_class_regions(labels: np.ndarray, max_label: int = MAX_CLASS_COUNT) -> Iterator[Region]:
    """Yields one region per label from 1 to `max_label` in `labels`, uint8 [height, width]."""
    for label, box in enumerate(scipy.ndimage.find_objects(labels, max_label), start=1):
        if box:
            rows, columns = box
            yield Region(label, rows.start, columns.start, labels[box] == label)


def find_connected_regions(labels: np.ndarray) -> Iterator[Region]:
    """Yields each 8-connected component of each region of `find_class_regions(labels)`."""
    for region in find_class_regions(labels):
        yield from split_components(region)


def split_components(region: Region) -> Iterator[Region]:
    """Yields each 8-connected component of `region`."""
    _, components, stats, _ = cv2.connectedComponentsWithStats(region.mask.view(np.uint8))
    for index, (left, top, width, height, _) in enumerate(stats[1:].tolist(), start=1):
        mask = components[top : top + height, left : left + width] == index
        yield Region(region.label, region.top + top, region.left + left, mask)


def find_holes(region: Region) -> tuple[np.ndarray, list[Hole]]:
    """Finds the 4-connected sets of other pixels that `region` encloses.

    Returns:
        An int32 index map of the shape of `region.mask`, and the holes in it.
    """
    complement = np.pad(~region.mask, 1, constant_values=True).view(np.uint8)
    _, components, stats, _ = cv2.connectedComponentsWithStats(complement, connectivity=4)
    holes = [
        Hole(index, area, range(top - 1, top - 1 + height))
        for index, (_, top, _, height, area) in enumerate(stats[1:].tolist(), start=1)
        if index != components[0, 0]
    ]
    return components[1:-1, 1:-1], holes


def fill_small_holes(region: Region, min_area: float, object_mask: np.ndarray) -> Region:
    """Fills the holes below `min_area`, the smallest first, up to 5% of the region's area.

    Args:
        region: A connected region.
        min_area: In pixels.
        object_mask: bool [height, width] of the image. A hole with a True pixel is not filled.

    Returns:
        A region with the same bounding box.
    """
    components, holes = find_holes(region)
    occupied = set(np.unique(components[object_mask[region.slices] & ~region.mask]).tolist())
    remaining_area = _MAX_FILLED_FRACTION * region.area
    filled = []
    for hole in sorted(holes, key=lambda hole: hole.area):
        if hole.area < min_area and hole.area <= remaining_area and hole.component not in occupied:
            filled.append(hole.component)
            remaining_area -= hole.area
    return dataclasses.replace(region, mask=region.mask | np.isin(components, filled))
