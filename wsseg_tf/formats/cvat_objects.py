"""Divides a mask into objects that CVAT imports as one shape each.

With "Convert masks to polygons", CVAT makes a filled polygon of every contour of an object, a
hole's too, and groups them if there are several. Its export paints groups after all ungrouped
shapes, and so over the user's corrections. A connected object without holes has one contour, and is
never grouped. The format has no z-order, so only the division into objects can prevent this.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.ndimage
from scipy.cluster.hierarchy import DisjointSet

from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.formats.regions import Region, find_class_regions, find_holes, split_components

# Objects are stored as colors of the VOC palette, whose first color means no object.
_MAX_OBJECT_COUNT = 255
_EIGHT_CONNECTIVITY = np.ones((3, 3), bool)


def assign_object_ids(labels: np.ndarray) -> np.ndarray:
    """Numbers the objects of a mask from 1, the largest first.

    Args:
        labels: uint8 [height, width]. `IGNORE_INDEX` counts as a class.

    Returns:
        uint8 [height, width], which is 0 on the background. If there are over 255 objects, the
        smallest of each class share one id.
    """
    class_regions = list(find_class_regions(labels, max_label=IGNORE_INDEX))
    parts = [
        part
        for class_region in class_regions
        for component in split_components(class_region)
        for part in _split_at_holes(component)
    ]
    parts.sort(key=lambda part: part.area, reverse=True)
    unique_id_count = len(parts)
    if unique_id_count > _MAX_OBJECT_COUNT:
        unique_id_count = _MAX_OBJECT_COUNT - len(class_regions)
    shared_ids = {
        region.label: object_id
        for object_id, region in enumerate(class_regions, start=unique_id_count + 1)
    }
    object_ids = np.zeros_like(labels)
    for rank, part in enumerate(parts, start=1):
        object_id = rank if rank <= unique_id_count else shared_ids[part.label]
        object_ids[part.slices][part.mask] = object_id
    return object_ids


def _split_at_holes(region: Region) -> Iterator[Region]:
    """Yields connected parts without holes: cuts across every hole, then undoes needless cuts."""
    cut_rows = _find_cut_rows(region)
    if not cut_rows:
        yield region
        return
    part_map = np.zeros(region.mask.shape, np.int32)
    part_count = 0
    for top, bottom in itertools.pairwise([0, *cut_rows, len(region.mask)]):
        components, count = scipy.ndimage.label(region.mask[top:bottom], _EIGHT_CONNECTIVITY)
        part_map[top:bottom] = np.where(components, components + part_count, 0)
        part_count += count
    contacts = [
        contact for row in cut_rows for contact in _find_adjacent(part_map[row - 1], part_map[row])
    ]
    part_map = _merge_parts(part_count, contacts)[part_map]
    for index, box in enumerate(scipy.ndimage.find_objects(part_map), start=1):
        if box:
            rows, columns = box
            mask = part_map[box] == index
            yield Region(region.label, region.top + rows.start, region.left + columns.start, mask)


def _find_cut_rows(region: Region) -> list[int]:
    """Returns the fewest rows whose top edges touch every hole."""
    _, holes = find_holes(region)
    cut_rows: list[int] = []
    for hole in sorted(holes, key=lambda hole: hole.rows.stop):
        if not cut_rows or hole.rows.start > cut_rows[-1]:
            cut_rows.append(hole.rows.stop)
    return cut_rows


def _find_adjacent(upper_row: np.ndarray, lower_row: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yields the two part indices for each pair of runs that touch, also diagonally."""
    lower_runs, _ = scipy.ndimage.label(lower_row)
    upper_runs, _ = scipy.ndimage.label(upper_row)
    for (run,) in scipy.ndimage.find_objects(upper_runs):
        columns = slice(max(run.start - 1, 0), run.stop + 1)
        part_by_run = dict(zip(lower_runs[columns], lower_row[columns].tolist(), strict=True))
        for lower_part in filter(None, part_by_run.values()):
            yield int(upper_row[run.start]), lower_part


def _merge_parts(part_count: int, contacts: Sequence[tuple[int, int]]) -> np.ndarray:
    """Returns each part's new index. Two parts with exactly one contact enclose no hole."""
    contact_counts: list[collections.Counter[int]] = [
        collections.Counter() for _ in range(part_count + 1)
    ]
    for upper, lower in contacts:
        contact_counts[upper][lower] += 1
        contact_counts[lower][upper] += 1
    groups = DisjointSet(range(part_count + 1))
    for upper, lower in contacts:
        first, second = groups[upper], groups[lower]
        if first == second or contact_counts[first][second] != 1:
            continue
        groups.merge(first, second)
        root = groups[first]
        absorbed = second if root == first else first
        del contact_counts[root][absorbed]
        del contact_counts[absorbed][root]
        for neighbor, count in contact_counts[absorbed].items():
            contact_counts[root][neighbor] += count
            contact_counts[neighbor][root] += contact_counts[neighbor].pop(absorbed)
    return np.array([groups[part] for part in range(part_count + 1)], np.int32)
