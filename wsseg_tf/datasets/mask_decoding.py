"""The common encodings of a mask: palette, index, color, binary and MATLAB."""

import numpy as np
from PIL import Image

from wsseg_tf.core.errors import DatasetError, UserError
from wsseg_tf.datasets.classes import IGNORE_INDEX
from wsseg_tf.datasets.decoding.files import translate_decoder_errors
from wsseg_tf.datasets.decoding.pillow_formats import open_with_pillow
from wsseg_tf.datasets.images import apply_exif_orientation
from wsseg_tf.datasets.matlab import load_matlab

# A packed color is the integer 0xRRGGBB.
_PACKING_WEIGHTS = np.array([1 << 16, 1 << 8, 1], np.int32)
_BLACK = 0x000000
_WHITE = 0xFFFFFF


def _build_voc_palette() -> np.ndarray:
    """An index's bits go to R, G and B in turn, and fill each from its most significant bit."""
    bits = (np.arange(256)[:, None] >> np.arange(9)) & 1
    colors: np.ndarray = np.array([128, 64, 32]) @ bits.reshape(256, 3, 3)
    return colors.astype(np.uint8)


# The RGB color of each label in PASCAL VOC: uint8 [256, 3].
PALETTE = _build_voc_palette()
_LABEL_BY_COLOR = {int(color): label for label, color in enumerate(PALETTE @ _PACKING_WEIGHTS)}


def decode_matlab_labels(content: bytes, name: str) -> np.ndarray:
    """Decodes a class mask of the Semantic Boundaries Dataset.

    Args:
        content: The `.mat` file.
        name: Its name, for error messages.

    Returns:
        Unvalidated labels, [height, width], in the stored dtype.

    Raises:
        DatasetError: If the file is corrupt, or has no matrix `GTcls.Segmentation`.
        StorageError: If it exceeds its size limit when decompressed.
    """
    try:
        labels: np.ndarray = load_matlab(content, name)["GTcls"]["Segmentation"][0, 0]
        if labels.ndim != 2 or labels.dtype.kind not in "uif" or not labels.size:
            raise ValueError("its Segmentation is not a numeric matrix")
    except UserError:
        raise
    except Exception as error:  # SciPy raises many exception types on a malformed file.
        raise DatasetError(f"{name} is not a class mask from SBD's `cls` ({error!r}).") from error
    return labels


def decode_image_labels(content: bytes, name: str, class_count: int) -> np.ndarray:
    """Decodes a palette, index, VOC-color or black-and-white mask.

    Args:
        content: The encoded image.
        name: Its name, for error messages.
        class_count: The number of classes, including the background. White is the label 1 if
            this is 2.

    Returns:
        Unvalidated labels, [height, width], after EXIF orientation. The dtype depends on the file.

    Raises:
        DatasetError: If the image is corrupt, has colors outside the VOC palette, or is black and
            white although there are several foreground classes.
    """
    # `open_image` may scale the values of a 16-bit file, which here are labels.
    with translate_decoder_errors(name), open_with_pillow(content, name) as stored_image:
        image = apply_exif_orientation(stored_image)
        if image.mode == "P":
            return _decode_palette_labels(image, class_count)
        if image.mode in ("1", "LA"):
            image = image.convert("L")
        values = np.asarray(image)
    if values.ndim == 3:
        colors, color_indices = np.unique(values[..., :3] @ _PACKING_WEIGHTS, return_inverse=True)
        if all(color in _LABEL_BY_COLOR for color in colors):
            return np.array([_LABEL_BY_COLOR[color] for color in colors], np.uint8)[color_indices]
        if (values[..., :3] != values[..., :1]).any():
            raise DatasetError(
                f"{name} has colors outside the VOC palette.", hint="Save it as class indices."
            )
        values = values[..., 0]  # Indices that were saved as gray RGB.
    is_black_and_white = values.max() == 255 and np.isin(values, (0, 255)).all()
    if not is_black_and_white:
        return values
    if class_count > 2:
        raise DatasetError(f"{name} is black and white, so it does not say which class it shows.")
    return (values > 0).astype(np.uint8)


def _decode_palette_labels(image: Image.Image, class_count: int) -> np.ndarray:
    """Editors and PNG optimizers reorder a palette, so VOC colors take precedence over indices."""
    indices = np.asarray(image)
    stored_palette = image.getpalette() or []
    palette = np.zeros(256 * 3, np.uint8)
    palette[: len(stored_palette)] = stored_palette
    used_indices = np.flatnonzero(image.histogram()).tolist()
    colors = (palette.reshape(256, 3)[used_indices] @ _PACKING_WEIGHTS).tolist()

    label_by_color = _LABEL_BY_COLOR
    if class_count == 2 and (set(colors) == {_BLACK, _WHITE} or used_indices == [255]):
        label_by_color = label_by_color | {_WHITE: 1}
    labels = [label_by_color.get(color, -1) for color in colors]
    are_valid = all(0 <= label < class_count or label == IGNORE_INDEX for label in labels)
    are_distinct = len(set(labels)) == len(labels)
    if labels == used_indices or not are_valid or not are_distinct:
        return indices
    label_by_index = np.zeros(256, np.uint8)
    label_by_index[used_indices] = labels
    return np.asarray(label_by_index[indices])
