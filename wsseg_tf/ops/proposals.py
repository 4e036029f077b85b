"""Mask proposals, stored as superpixels and a membership matrix."""

from typing import NamedTuple

import numpy as np


class Proposals(NamedTuple):
    """Overlapping masks, each a union of superpixels. It is also the stored record.

    Inside a graph the fields hold tensors, and the methods do not apply.

    Attributes:
        superpixels: int32 [height, width], each pixel's superpixel index.
        members: bool [proposals, superpixels], which superpixels each proposal covers.
    """

    superpixels: np.ndarray
    members: np.ndarray

    def sum_maps(self, maps: np.ndarray) -> np.ndarray:
        """Sums each of `maps` [n, height, width] inside each proposal: float64 [n, proposals]."""
        superpixel_count = self.members.shape[1]
        indices = self.superpixels.ravel()
        totals = [np.bincount(indices, values.ravel(), superpixel_count) for values in maps]
        sums: np.ndarray = np.reshape(totals, (len(maps), superpixel_count)) @ self.members.T
        return sums

    def compute_areas(self) -> np.ndarray:
        """Returns the number of pixels in each proposal, float64 [proposals]."""
        areas: np.ndarray = self.sum_maps(np.ones((1, *self.superpixels.shape)))[0]
        return areas

    def compute_boxes(self) -> np.ndarray:
        """Computes each proposal's bounding box.

        Returns:
            float32 [proposals, 4] of (top, left, bottom, right), as fractions of the image's sides.
        """
        height, width = self.superpixels.shape
        top, bottom = self._compute_extent(np.arange(height)[:, None])
        left, right = self._compute_extent(np.arange(width))
        return np.stack([top, left, bottom, right], axis=1).astype(np.float32)

    def compact(self) -> "Proposals":
        """Returns the non-empty masks, with superpixels of equal membership merged."""
        used_indices = np.flatnonzero(np.bincount(self.superpixels.ravel()))
        members = self.members[:, used_indices]
        index_by_membership: dict[bytes, int] = {}
        merged_indices = [
            index_by_membership.setdefault(column.tobytes(), len(index_by_membership))
            for column in members.T
        ]
        index_table = np.zeros(used_indices[-1] + 1, np.int32)
        index_table[used_indices] = merged_indices
        _, unique_columns = np.unique(merged_indices, return_index=True)
        non_empty_members = members[members.any(axis=1)]
        return Proposals(index_table[self.superpixels], non_empty_members[:, unique_columns])

    def accumulate_scores(self, scores: np.ndarray) -> np.ndarray:
        """Sums, at each pixel, the scores of the proposals that cover it.

        Args:
            scores: float [n, proposals].

        Returns:
            float [n, height, width].
        """
        maps: np.ndarray = (scores @ self.members)[:, self.superpixels]
        return maps

    def compute_max_iou(self, regions: np.ndarray) -> np.ndarray:
        """Computes each proposal's highest IoU with any region.

        Args:
            regions: int [height, width]. Regions are numbered from 1, and 0 is no region.

        Returns:
            float64 [proposals], which is 0 if there are no regions.
        """
        superpixel_count = self.members.shape[1]
        pair_keys = regions.ravel().astype(np.int64) * superpixel_count + self.superpixels.ravel()
        pair_counts = np.bincount(pair_keys, minlength=(regions.max() + 1) * superpixel_count)
        overlaps = pair_counts.reshape(-1, superpixel_count)[1:]
        intersection = overlaps.astype(np.float64) @ self.members.T
        union = overlaps.sum(axis=1, keepdims=True) + self.compute_areas() - intersection
        max_iou: np.ndarray = (intersection / np.maximum(union, 1)).max(axis=0, initial=0)
        return max_iou

    def _compute_extent(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each proposal's start and end along one axis, as fractions of its length."""
        length = coordinates.size
        occupancy = np.zeros((self.members.shape[1], length), np.float32)
        occupancy[self.superpixels, coordinates] = 1
        is_covered = self.members @ occupancy > 0
        return is_covered.argmax(axis=1) / length, 1 - is_covered[:, ::-1].argmax(axis=1) / length
