"""Turns masks into the objects of a training set, for the formats that store polygons."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from wsseg_tf.core.fingerprints import compute_digest
from wsseg_tf.datasets.images import decode_image
from wsseg_tf.formats.masked_images import MaskedImage, MaskedImages
from wsseg_tf.formats.polygons import simplify_polygon, trace_polygon
from wsseg_tf.formats.regions import Region, fill_small_holes, find_connected_regions
from wsseg_tf.formats.validation_split import assign_splits

# A region is dropped only if it is small for both its image and its class. The class's reference
# area is a quantile over its pixels, which any number of tiny regions hardly lowers.
_MIN_IMAGE_FRACTION = 0.001
_MIN_REFERENCE_FRACTION = 0.05
_REFERENCE_QUANTILE = 0.25


class PolygonObject(NamedTuple):
    """A class index, and float [vertex_count, 2] vertices as `trace_polygon` returns them."""

    label: int
    vertices: np.ndarray


class _ImageSummary(NamedTuple):
    """The hash of an image's pixels, and the label and the area fraction of each region."""

    digest: str
    labels: np.ndarray
    area_fractions: np.ndarray


@dataclasses.dataclass(frozen=True)
class PolygonExport:
    """The decisions that depend on the whole dataset.

    Attributes:
        exact: Whether the polygons reproduce every pixel of the masks.
        min_area_fractions: By label, the smallest region or hole that is kept, as a fraction of
            its image's area.
        splits: The result of `assign_splits`, by `MaskedImage.stem`.
        notes: How many regions are dropped, if any.
    """

    exact: bool
    min_area_fractions: Mapping[int, float]
    splits: Mapping[str, str]
    notes: tuple[str, ...]

    @classmethod
    def plan(cls, masked_images: MaskedImages, exact: bool) -> Self:
        """Reads every image and mask once.

        Raises:
            DatasetError: If a mask cannot be converted.
        """
        with masked_images.map_images(_summarize_image, "Measuring masks") as results:
            summaries = list(results)
        min_area_fractions = _compute_min_area_fractions(summaries)
        if exact:
            min_area_fractions = dict.fromkeys(min_area_fractions, 0.0)
        kept_labels = [_select_kept_labels(summary, min_area_fractions) for summary in summaries]
        splits = assign_splits([summary.digest for summary in summaries], kept_labels)
        region_count = sum(len(summary.labels) for summary in summaries)
        notes = []
        if dropped_count := region_count - sum(map(len, kept_labels)):
            notes.append(
                f"{dropped_count} of the {region_count} regions are below the minimum area for"
                " their class, and are dropped. An exact conversion (--exact) keeps them."
            )
        split_by_stem = dict(zip(masked_images.stems, splits, strict=True))
        return cls(exact, min_area_fractions, split_by_stem, tuple(notes))

    def trace_objects(self, labels: np.ndarray) -> list[PolygonObject]:
        """Returns one object per kept region of `labels`, which is one of the planned masks."""
        if self.exact:
            regions = find_connected_regions(labels)
            return [PolygonObject(region.label, trace_polygon(region)) for region in regions]
        kept_regions = [
            region
            for region in find_connected_regions(labels)
            if region.area / labels.size >= self.min_area_fractions[region.label]
        ]
        object_mask = _compute_union(kept_regions, labels.shape)
        objects = []
        for region in kept_regions:
            min_area = self.min_area_fractions[region.label] * labels.size
            filled_region = fill_small_holes(region, min_area, object_mask)
            objects.append(
                PolygonObject(region.label, simplify_polygon(filled_region, labels.shape))
            )
        return objects


def _summarize_image(masked_image: MaskedImage) -> _ImageSummary:
    """Hashes the pixels, since copies of an image may differ in their metadata or format."""
    pixels = decode_image(masked_image.image.read(), masked_image.image.name)
    labels = []
    areas = []
    for region in find_connected_regions(masked_image.labels):
        labels.append(region.label)
        areas.append(region.area)
    area_fractions = np.array(areas) / masked_image.labels.size
    return _ImageSummary(compute_digest(pixels.tobytes()), np.array(labels, int), area_fractions)


def _compute_min_area_fractions(summaries: Sequence[_ImageSummary]) -> dict[int, float]:
    fractions_by_label = collections.defaultdict(list)
    for summary in summaries:
        for label in np.unique(summary.labels).tolist():
            fractions_by_label[label].append(summary.area_fractions[summary.labels == label])
    min_area_fractions = {}
    for label, fractions_per_image in fractions_by_label.items():
        fractions = np.concatenate(fractions_per_image)
        reference = np.quantile(
            fractions, _REFERENCE_QUANTILE, weights=fractions, method="inverted_cdf"
        )
        class_limit = _MIN_REFERENCE_FRACTION * float(reference)
        min_area_fractions[label] = min(_MIN_IMAGE_FRACTION, class_limit)
    return min_area_fractions


def _select_kept_labels(
    summary: _ImageSummary, min_area_fractions: Mapping[int, float]
) -> list[int]:
    """Returns the label of each region that is kept."""
    regions = zip(summary.labels.tolist(), summary.area_fractions.tolist(), strict=True)
    return [label for label, fraction in regions if fraction >= min_area_fractions[label]]


def _compute_union(regions: Sequence[Region], shape: tuple[int, ...]) -> np.ndarray:
    union = np.zeros(shape, bool)
    for region in regions:
        union[region.slices] |= region.mask
    return union
