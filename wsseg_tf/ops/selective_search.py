"""Selective search (Uijlings et al.), keeping each region's mask and not only its box."""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from wsseg_tf.ops.proposals import Proposals
from wsseg_tf.ops.segment_histograms import compute_color_histograms, compute_texture_histograms

# The paper's "fast" mode: two color spaces, two scales k, and with or without color similarity.
_PARTITIONS = (
    (cv2.COLOR_RGB2Lab, 50),
    (cv2.COLOR_RGB2HSV_FULL, 100),
    (cv2.COLOR_RGB2Lab, 100),
    (cv2.COLOR_RGB2HSV_FULL, 50),
)
_BLUR_SIGMA = 0.8
# Merging is a loop of small NumPy calls. Threads that contend for the GIL take twice as long.
_MERGE_LOCK = threading.Lock()


class _Partition(NamedTuple):
    """One over-segmentation of the image."""

    segments: np.ndarray  # int32 [height, width]
    hierarchies: list[np.ndarray]  # Each is bool [regions, segments].


def run_selective_search(
    image: np.ndarray, count: int, partition_count: int, max_border_fraction: float = 1
) -> Proposals:
    """Computes the top-ranked distinct regions of an image.

    Args:
        image: RGB, uint8 [height, width, 3].
        count: The maximum number of proposals.
        partition_count: The number of over-segmentations, 1 to 4. Each gives two hierarchies.
        max_border_fraction: A region that covers more than this fraction of the image's border is
            skipped, since it tends to contain sky or ground.

    Returns:
        The proposals in rank order, or the whole image if every region was skipped.
    """
    partitions = [
        _build_partition(cv2.cvtColor(image, conversion), scale)
        for conversion, scale in _PARTITIONS[:partition_count]
    ]
    # The superpixels are the intersections of all partitions' segments.
    segment_maps = [partition.segments for partition in partitions]
    keys = np.ravel_multi_index(segment_maps, [segments.max() + 1 for segments in segment_maps])
    _, first_pixels, superpixels = np.unique(keys, return_index=True, return_inverse=True)

    border = np.concatenate([*superpixels[[0, -1]], *superpixels.T[[0, -1]]])
    distinct_regions: dict[bytes, np.ndarray] = {}
    for region in _rank_regions(partitions, first_pixels):
        if region[border].mean() <= max_border_fraction:
            distinct_regions.setdefault(region.tobytes(), region)
        if len(distinct_regions) == count:
            break
    members = list(distinct_regions.values())
    if not members:
        members = [np.ones(len(first_pixels), bool)]
    return Proposals(superpixels, np.stack(members)).compact()


def merge_similar_regions(segments: np.ndarray, histograms: np.ndarray) -> np.ndarray:
    """Merges the most similar adjacent regions until one remains.

    Similarity is the histogram intersection, plus a size term that favors small regions, plus a
    fill term that favors pairs that fill their joint bounding box.

    Args:
        segments: int [height, width], each pixel's segment index.
        histograms: float32 [segments, bins].

    Returns:
        bool [2 * segments - 1, segments]: the segments, and then the result of each merge.
    """
    segment_count = len(histograms)
    leaves = Proposals(segments, np.eye(segment_count, dtype=bool))
    regions = list(leaves.members)
    members = leaves.members.copy()
    sizes = leaves.compute_areas() / segments.size
    histograms = histograms.copy()
    # Top and left are negated, so that the joint box of two regions is an elementwise maximum.
    extents = leaves.compute_boxes() * (-1, -1, 1, 1)

    def compute_similarity(first: int | np.ndarray, second: np.ndarray) -> np.ndarray:
        joint = np.maximum(extents[first], extents[second])
        box_area = (joint[:, 0] + joint[:, 2]) * (joint[:, 1] + joint[:, 3])
        intersection: np.ndarray = np.minimum(histograms[first], histograms[second]).sum(axis=1)
        # For sizes a and b, the size term 1 - a - b and the fill term 1 - (box_area - a - b) sum to
        # 2 - box_area.
        similarity: np.ndarray = intersection + 2 - box_area
        return similarity

    is_adjacent = _build_adjacency_matrix(segments, segment_count)
    similarities = np.zeros((segment_count, segment_count), np.float32)
    similarities[is_adjacent] = compute_similarity(*np.nonzero(is_adjacent))
    for _ in range(segment_count - 1):
        kept, absorbed = divmod(int(similarities.argmax()), segment_count)
        sizes[kept] += sizes[absorbed]
        absorbed_fraction = sizes[absorbed] / sizes[kept]
        histograms[kept] += (histograms[absorbed] - histograms[kept]) * absorbed_fraction
        extents[kept] = np.maximum(extents[kept], extents[absorbed])
        members[kept] |= members[absorbed]
        regions.append(members[kept].copy())

        similarities[kept, absorbed] = 0
        similarities[absorbed, kept] = 0
        neighbors = np.flatnonzero(similarities[kept] + similarities[absorbed])
        similarities[absorbed] = 0
        similarities[:, absorbed] = 0
        neighbor_similarities = compute_similarity(kept, neighbors)
        similarities[kept, neighbors] = neighbor_similarities
        similarities[neighbors, kept] = neighbor_similarities
    return np.stack(regions)


def _build_partition(image: np.ndarray, scale: int) -> _Partition:
    segmenter = cv2.ximgproc.segmentation.createGraphSegmentation(_BLUR_SIGMA, scale, scale)
    segments: np.ndarray = segmenter.processImage(image)
    color_histograms = compute_color_histograms(image, segments)
    texture_histograms = compute_texture_histograms(image, segments)
    with _MERGE_LOCK:
        hierarchies = [
            merge_similar_regions(segments, np.hstack([color_histograms, texture_histograms])),
            merge_similar_regions(segments, texture_histograms),
        ]
    return _Partition(segments, hierarchies)


def _rank_regions(
    partitions: Sequence[_Partition], first_pixels: np.ndarray
) -> Iterator[np.ndarray]:
    """Yields all regions in rank order, as bool [superpixels].

    `first_pixels` holds the flat index of one pixel of each superpixel.
    """
    rng = np.random.default_rng(0)
    candidates: list[tuple[float, np.ndarray, np.ndarray]] = []
    for partition in partitions:
        superpixel_segments = partition.segments.ravel()[first_pixels]
        for regions in partition.hierarchies:
            # The position from the top of the hierarchy. A random factor mixes in small regions.
            ranks = np.arange(len(regions), 0, -1) * rng.random(len(regions))
            for rank, region in zip(ranks, regions, strict=True):
                candidates.append((rank, region, superpixel_segments))
    for _, region, superpixel_segments in sorted(candidates, key=lambda candidate: candidate[0]):
        yield region[superpixel_segments]


def _build_adjacency_matrix(segments: np.ndarray, segment_count: int) -> np.ndarray:
    is_adjacent = np.zeros((segment_count, segment_count), bool)
    is_adjacent[segments[:-1], segments[1:]] = True
    is_adjacent[segments[:, :-1], segments[:, 1:]] = True
    is_adjacent = is_adjacent | is_adjacent.T
    np.fill_diagonal(is_adjacent, False)
    return is_adjacent
