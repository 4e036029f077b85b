"""Multiscale Combinatorial Grouping proposals (Arbeláez et al.), read from their `.mat` files."""

import cv2
import numpy as np

from wsseg_tf.core.errors import DatasetError
from wsseg_tf.datasets.matlab import load_matlab
from wsseg_tf.ops.proposals import Proposals

_SIZE_TOLERANCE_PIXELS = 2


def read_mcg(content: bytes, name: str, count: int, size: tuple[int, int]) -> Proposals:
    """Reads the top-ranked proposals of one image.

    Args:
        content: A MATLAB file. Its fields are at the top level, as in the official downloads, or in
            a `candidates` struct, as MCG's own code saves them.
        name: The file's name, for error messages.
        count: The maximum number of proposals.
        size: The (height, width) to which the proposals are resized.

    Returns:
        The proposals in rank order.

    Raises:
        DatasetError: If the file is invalid, or its aspect ratio differs from that of `size`.
    """
    try:
        superpixels, members = _parse_proposals(content, name, count)
    except Exception as error:  # SciPy raises many exception types for an invalid file.
        raise DatasetError(f"{name} is not a file of MCG proposals ({error!r}).") from error
    height, width = superpixels.shape
    scaled_size = np.array([height, width]) * max(size) / max(height, width)
    if np.abs(scaled_size - size).max() > _SIZE_TOLERANCE_PIXELS:
        raise DatasetError(f"{name} is for an image of another shape, {width} x {height}.")
    resized = cv2.resize(superpixels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Proposals(resized, members).compact()


def _parse_proposals(content: bytes, name: str, count: int) -> Proposals:
    fields = load_matlab(content, name)
    if "candidates" in fields:
        fields = fields["candidates"][0, 0]
    superpixels = fields["superpixels"].astype(np.int32) - 1
    # The file is in rank order, which adds a diversity term to its `scores`.
    member_lists = fields["labels"].ravel()[:count]
    if superpixels.max() >= superpixels.size:
        raise ValueError("a superpixel index exceeds the number of pixels")
    members = np.zeros((len(member_lists), superpixels.max() + 1), bool)
    for row, indices in zip(members, member_lists, strict=True):
        row[indices.ravel().astype(int) - 1] = True
    return Proposals(superpixels, members)
