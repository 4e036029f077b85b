"""In-memory datasets, and views of the datasets that readers return."""

import numpy as np

from tests.support.images import encode_image, make_noise_image
from wsseg_tf.datasets.records import ImageFile, MaskSet


def make_noise_file(name, *tags, seed=0):
    """Returns an `ImageFile` of 8 rows and 12 columns."""
    content = encode_image(make_noise_image(seed))
    return ImageFile(name, lambda: content, tags)


def make_mask_set(classes, labels_by_name):
    readers = {name: np.uint8(labels).copy for name, labels in labels_by_name.items()}
    return MaskSet(tuple(classes), readers)


def read_all_masks(masks):
    """Returns each mask of a `MaskSet` as nested lists, by image name."""
    return {name: read().tolist() for name, read in masks.masks.items()}


def get_tags_by_name(dataset):
    """Returns each image's distinct tags in alphabetical order, by image name."""
    return {image.name: sorted(set(image.tags)) for image in dataset.images}
