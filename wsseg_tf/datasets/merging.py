"""Concatenates datasets."""

import dataclasses
import itertools
from collections.abc import Sequence

from wsseg_tf.datasets.classes import MAX_CLASS_COUNT, deduplicate_classes, normalize_name
from wsseg_tf.datasets.labels import remap_labels
from wsseg_tf.datasets.masks import derive_mask_names
from wsseg_tf.datasets.records import MaskReader, MaskSet, RawDataset


def merge_datasets(datasets: Sequence[RawDataset]) -> RawDataset:
    """Concatenates datasets, and matches the classes of their masks by name.

    Args:
        datasets: At least one dataset. A single one is returned unchanged.

    Returns:
        All images and ground-truth masks, without boxes. If two datasets would share a mask name,
        every name is prefixed with the number of its dataset: `1/`, `2/` and so on.

    Raises:
        DatasetError: If two images of one dataset would share a mask.
    """
    if len(datasets) == 1:
        return datasets[0]
    notes = [note for dataset in datasets for note in dataset.notes]
    if _have_name_collision(datasets):
        datasets = [
            _prefix_names(dataset, f"{number}/") for number, dataset in enumerate(datasets, start=1)
        ]
        notes.append("The datasets share names, so each one's images go under its number: 1/, 2/.")
    mask_sets = [dataset.ground_truth for dataset in datasets if dataset.ground_truth]
    return RawDataset(
        images=tuple(image for dataset in datasets for image in dataset.images),
        ground_truth=_merge_mask_sets(mask_sets),
        errors=tuple(error for dataset in datasets for error in dataset.errors),
        notes=tuple(notes),
    )


def _have_name_collision(datasets: Sequence[RawDataset]) -> bool:
    mask_names = []
    for dataset in datasets:
        mask_names += derive_mask_names([image.name for image in dataset.images])
    return len(set(map(normalize_name, mask_names))) < len(mask_names)


def _prefix_names(dataset: RawDataset, prefix: str) -> RawDataset:
    images = tuple(dataclasses.replace(image, name=prefix + image.name) for image in dataset.images)
    ground_truth = dataset.ground_truth
    if ground_truth is not None:
        readers = {prefix + name: read for name, read in ground_truth.masks.items()}
        ground_truth = MaskSet(ground_truth.classes, readers)
    return RawDataset(images, ground_truth, dataset.errors)


def _merge_mask_sets(mask_sets: Sequence[MaskSet]) -> MaskSet | None:
    """Returns None if there are no masks, or their classes together do not fit in a mask."""
    classes = deduplicate_classes(itertools.chain(*(masks.classes for masks in mask_sets)))
    if not mask_sets or len(classes) > MAX_CLASS_COUNT + 1:
        return None
    readers: dict[str, MaskReader] = {}
    for masks in mask_sets:
        readers.update(remap_labels(masks, classes).masks)
    return MaskSet(classes, readers)
