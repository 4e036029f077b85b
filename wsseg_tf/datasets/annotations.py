"""Joins annotated masks, which `train` takes beside the tags, to a dataset."""

import dataclasses
import logging

from wsseg_tf.core.errors import format_error_list
from wsseg_tf.core.parallel import parallel_map
from wsseg_tf.core.progress import track_phase
from wsseg_tf.datasets.labels import find_present_labels, remap_labels
from wsseg_tf.datasets.masks import check_mask_size
from wsseg_tf.datasets.records import MaskSet, RawDataset
from wsseg_tf.datasets.shards import ValidatedImage
from wsseg_tf.datasets.validation import TaggedDataset, map_collecting_errors

_log = logging.getLogger(__name__)


def add_tags_from_masks(dataset: RawDataset, masks: MaskSet) -> RawDataset:
    """Tags each image with the foreground classes in its mask.

    Args:
        dataset: The images. They keep their existing tags.
        masks: The masks of some or all of them.

    Returns:
        A copy of `dataset` with the added tags.

    Raises:
        DatasetError: If a mask cannot be decoded.
    """

    def read_mask_tags(name: str) -> list[str]:
        labels = find_present_labels(masks.masks[name]())
        return [masks.classes[label] for label in labels if label != 0]

    mask_tags = dict(zip(masks.masks, parallel_map(read_mask_tags, masks.masks), strict=True))
    images = tuple(
        dataclasses.replace(image, tags=(*image.tags, *mask_tags.get(image.name, ())))
        for image in dataset.images
    )
    return dataclasses.replace(dataset, images=images)


def align_masks(tagged_dataset: TaggedDataset, masks: MaskSet) -> MaskSet:
    """Checks the size of each mask, and converts the masks to a dataset's class list.

    An all-background mask of an image that has tags is skipped with a warning. Annotation tools
    export such a mask for an unannotated image, and it would override the tags.

    Args:
        tagged_dataset: The validated images.
        masks: The masks of some or all of them.

    Returns:
        Masks whose labels index `tagged_dataset.classes`.

    Raises:
        DatasetError: If masks cannot be decoded or differ in size from their images. It lists all.
    """

    def check_mask(image: ValidatedImage) -> bool:
        """Returns whether to use the mask."""
        labels = masks.masks[image.name]()
        check_mask_size(image.name, labels.shape, image.size)
        return not image.tags or bool(labels.any())

    images = [image for image in tagged_dataset.images.images if image.name in masks.masks]
    with track_phase("Checking masks", len(images)):
        results = list(
            map_collecting_errors(check_mask, images, "of the masks do not match their images:")
        )
    skipped_names = {
        image.name for image, is_used in zip(images, results, strict=True) if not is_used
    }
    if skipped_names:
        heading = (
            f"{len(skipped_names)} of the masks are all background although their images have tags,"
            " so they are skipped as unannotated. If an image shows no class, remove its tags:"
        )
        _log.warning("%s", format_error_list(heading, sorted(skipped_names)))
    readers = {name: read for name, read in masks.masks.items() if name not in skipped_names}
    return remap_labels(MaskSet(masks.classes, readers), tagged_dataset.classes)
