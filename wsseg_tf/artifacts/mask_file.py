"""A single mask file at a path that the caller chooses."""

import os
from pathlib import Path

import numpy as np

from wsseg_tf.artifacts.ownership import is_encoded_by_wsseg
from wsseg_tf.core.errors import OutputExistsError, ParameterError
from wsseg_tf.core.files import write_atomically
from wsseg_tf.datasets.masks import decode_palette_png, encode_mask


def save_mask(path: Path, labels: np.ndarray) -> None:
    """Writes one mask outside of a mask store, and so without a journal.

    Args:
        path: The PNG file.
        labels: uint8 [height, width].

    Raises:
        ParameterError: If `path` does not end in `.png`.
        OutputExistsError: If it exists, and is not a mask exactly as wsseg encodes it.
    """
    if path.suffix.lower() != ".png":
        raise ParameterError(f"A mask is a PNG file, so its name must end in .png, unlike {path}.")
    if os.path.lexists(path) and not _is_unedited_mask(path):
        raise OutputExistsError(f"{path} was not written by wsseg, or has been edited since.")
    write_atomically(path, encode_mask(labels))


def _is_unedited_mask(path: Path) -> bool:
    if not path.is_file():
        return False
    if not is_encoded_by_wsseg(path):
        return path.stat().st_size == 0  # A caller's temporary file.
    content = path.read_bytes()
    labels = decode_palette_png(content)
    return labels.ndim == 2 and labels.dtype == np.uint8 and encode_mask(labels) == content
